// The library's errors name its options. The commands for pretrained models have flags in their place.
import { HushgradError } from '../base/errors';

/** Each pattern needs the words around it, so that a path or a quoted cell is left as it is. */
const REWORDINGS: [RegExp, string][] = [
  [/^(task|labels|pooling|method|base|revision|epochs)(?= (must|is|has|does|differs) )/, '--$1'],
  [/(?<=Leave )(task|labels|pooling|method)(?= out)/, '--$1'],
  [/(?<=folder as |result as )base\./, '--base.'],
  [/^validation\.rows /, '--validation '],
  [/^stopTokens /, '--stop '],
  [/(?<=needs )data\.userIds\. Without them/, '--user. Without it'],
  [/(?<=With )userIds,/, '--user,'],
  [/([Ss])et merge to true/, '$1et --merge'],
  [/such as \['neg', 'pos'\]/, 'such as neg,pos'],
  [/, got undefined\./, ', and is missing.'],
];

const OPTION =
  /(?<=^| )(maxLength|maxRowsPerUser|maxNewTokens|datasetSize|batchSize|clipNorm|learningRate)(?=[,.]?( |$))/g;

const flagOf = (option: string): string =>
  `--${option.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;

export async function inFlags<T>(work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof HushgradError) {
      error.message = REWORDINGS.reduce(
        (message, [pattern, words]) => message.replace(pattern, words),
        error.message.replace(OPTION, flagOf),
      );
    }
    throw error;
  }
}
