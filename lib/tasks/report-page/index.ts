import { cached, processFromJSON } from '../../privacy/accounting';
import { ConfigurationError } from '../../base/errors';
import type { AuditSummary, PageReport } from './contents';
import { Markup, html } from './html';
import * as sections from './sections';
import { STYLE } from './style';

export type { AuditSummary, PageReport, Score } from './contents';

/** One HTML page with no script, that loads nothing. */
export async function reportPage(report: PageReport, audit?: AuditSummary): Promise<string> {
  if (!Number.isFinite(report.epsilon)) {
    throw new ConfigurationError('This run had no noise, so it has no guarantee to show.');
  }
  const process = cached(processFromJSON(report.process));
  const { tabular } = report;
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta
          http-equiv="Content-Security-Policy"
          content="default-src 'none'; style-src 'unsafe-inline'"
        />
        <title>Privacy report</title>
        ${new Markup(`<style>${STYLE}</style>`)}
      </head>
      <body>
        <main>
          <h1>Privacy report</h1>
          <p class="subtitle">
            For a model ${tabular && html`that predicts <q>${tabular.label}</q>,`} trained with
            hushgrad
          </p>
          ${[
            sections.guarantee(report),
            sections.exclusions(report),
            await sections.bounds(report, process),
            sections.validation(report),
            audit && sections.audit(report, audit),
            sections.settings(report),
          ]}
        </main>
      </body>
    </html> `.text;
}
