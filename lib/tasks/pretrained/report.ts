import type { Report } from '../../privacy/report/report';
import { identityOf } from './files/resolve';
import type { Held } from './held';

/** Adds what a fine-tuned model started from. None of it comes from the rows. */
export function withBase(report: Report, { source, network, labels, maxLength }: Held): Report {
  const { task, type, tuning } = network;
  const facts = [
    `the base model ${source.name}: ε does not cover anything that it saw before this run`,
    labels && 'the list of labels',
    maxLength && 'the most tokens of a text',
  ];
  return {
    ...report,
    treatedAsPublic: [
      ...report.treatedAsPublic,
      ...facts.filter((fact) => typeof fact === 'string'),
    ],
    pretrained: {
      base: identityOf(source),
      type,
      task,
      method: tuning.method,
      ...(labels && { labels: [...labels] }),
      ...(maxLength && { maxLength }),
    },
  };
}
