import { type DpProcess } from '../../privacy/accounting';
import { renderSvg } from '../../base/charts';
import { caveatsOf } from '../../privacy/report/caveats';
import type { AuditSummary, PageReport } from './contents';
import { attackCurve, privacyCurve } from './curves';
import { percentUp, roundedUp, spellScore } from './figures';
import { Markup, html } from './html';

function table(rows: [string, string | number | undefined][]): Markup {
  const shown = rows.filter(([, value]) => value !== undefined);
  // prettier-ignore
  return html`<table>${shown.map(([name, value]) => html`<tr><th scope="row">${name}</th><td>${value}</td></tr>`)}</table>`;
}

const warning = (text: string): Markup => html`<div class="warning"><p>${text}</p></div>`;

const SIZE_SOURCES = { declared: 'declared', noisy: 'a noisy count', data: 'read from the data' };

const unitOf = ({ unit }: PageReport): string =>
  unit === 'user' ? 'user, with all of their rows,' : 'row';

export function guarantee(report: PageReport): Markup {
  const { epsilon, delta, total, ledger, monteCarlo } = report;
  return html`
    ${caveatsOf(report).map(warning)}
    <div class="guarantee">
      <p class="figure">ε = ${roundedUp(epsilon)}, δ = ${delta.toExponential()}</p>
      <p>
        This model was trained with differential privacy. It would have come out much the same if
        any one ${unitOf(report)} had been added to the data or left out. That limits what anyone
        can learn about it from the model, whatever else they know. A smaller ε is a tighter limit.
      </p>
      <p>
        Exactly: adding or removing it makes no outcome more than ${roundedUp(Math.exp(epsilon), 3)}
        times as likely (e<sup>ε</sup>), plus a probability of ${delta.toExponential()} (δ).
        ${monteCarlo && `The bound was found by simulation, and is wrong with a probability of at most ${monteCarlo.failureProbability}.`}
      </p>
      ${total && html`<p>${total.runs === 1 ? 'The schedule that this run begins has' : `All ${total.runs} runs on this data together have`} <strong>ε = ${roundedUp(total.epsilon)}, δ = ${total.delta}</strong>. The rest of this page is about this run alone.</p>`}
      ${ledger && html`<p>The run was charged to the dataset <q>${ledger.dataset}</q> in a ledger, which had then spent ε = ${roundedUp(ledger.spent.epsilon)}, δ = ${ledger.spent.delta} on all its releases.</p>`}
    </div>
  `;
}

export function exclusions(report: PageReport): Markup {
  return html`
    <h2>What it does not cover</h2>
    <ul>
      <li>
        <strong>Patterns in the population.</strong> The model is meant to learn them, and they
        apply to people whether or not they were in the data.
      </li>
      <li>
        ${report.unit === 'user' ? html`<strong>A person with several user ids</strong> is protected less.` : html`<strong>A person with several rows</strong> is protected less: the guarantee is for one row.`}
      </li>
      <li>
        <strong>Other uses of the same data.</strong> Each further model or statistic adds to ε, as
        do trial runs that were used to choose the settings.
      </li>
      <li>
        <strong>Earlier training of the same weights,</strong> on private data,
        ${report.total ? 'beyond the runs in the total above.' : 'if there was any. This report covers this run alone.'}
      </li>
      <li>
        <strong>The data itself,</strong> the machine that trained on it, and any checkpoint. These
        must be kept secret.
      </li>
      <li>
        <strong>Side channels,</strong> such as the time that training took or the last bits of
        floating-point numbers.
      </li>
      <li>
        <strong>What was treated as public:</strong>
        <ul>
          ${[...new Set([report, report.total].flatMap((each) => each?.treatedAsPublic ?? []))].map((fact) => html`<li>${fact}</li>`)}
        </ul>
      </li>
    </ul>
  `;
}

export async function bounds(report: PageReport, process: DpProcess): Promise<Markup> {
  const settings = report.accountantSettings;
  const found = (alarms: number): string => percentUp(1 - process.betaAt(alarms, settings));
  const attack = new Markup(await renderSvg(attackCurve(process, settings)));
  const curve = new Markup(await renderSvg(privacyCurve(process, settings, report)));
  return html`
    <h2>The most that an attacker can achieve</h2>
    <p>
      Suppose that someone has the model and all the rest of the data, and wants to know whether one
      ${unitOf(report)} was used. No method does better than
      this${report.datasetSizeFrom === 'noisy' && ', given the noisy count below'}.
    </p>
    ${table([
      [
        'Right guesses, where a coin toss gets 50%',
        `at most ${percentUp((1 + process.advantage(settings)) / 2)}`,
      ],
      ['Found, while wrongly flagging 1 in 100', `at most ${found(0.01)}`],
      ['Found, while wrongly flagging 1 in 1,000', `at most ${found(0.001)}`],
    ])}
    <figure>
      ${attack}
      <figcaption>
        Every attack lies on or below the solid line. The dashed line is guessing.
      </figcaption>
    </figure>
    <h2>The ε-δ curve</h2>
    <figure>
      ${curve}
      <figcaption>
        Each pair on the curve holds for this run. The dot is the pair that is stated above.
      </figcaption>
    </figure>
  `;
}

export function validation({ tabular }: PageReport): Markup | undefined {
  const score = tabular?.validation;
  return (
    score &&
    html`
      <h2>Validation</h2>
      <p>On ${score.rows} public rows, the model had ${spellScore(score)}.</p>
    `
  );
}

export function audit(report: PageReport, { epsilon, attackAuc, canaries }: AuditSummary): Markup {
  const verdict =
    epsilon > report.epsilon
      ? warning(
          'The attack did better than the guarantee allows. This points to a fault: do not release the model.',
        )
      : html`<p>
          The attack stayed within the guarantee. An audit can expose a fault, but cannot prove that
          there is none.
        </p>`;
  return html`
    <h2>Audit</h2>
    <p>
      A coin decided whether each of ${canaries} records was trained on, and an attack on the model
      then guessed the coins.
    </p>
    ${table([
      ['ε that the attack showed, with 95% confidence', `at least ${epsilon.toFixed(3)}`],
      ['ε that is guaranteed', `at most ${roundedUp(report.epsilon)}`],
      ["The attack's AUC, where guessing gets 0.5", attackAuc.toFixed(3)],
    ])}
    ${verdict}
    ${warning("The audit's figures come from the private data with no noise, and ε does not cover them. For a page without them, run hushgrad report on report.json.")}
  `;
}

export function settings(report: PageReport): Markup {
  const { tabular, pretrained, clipping, strategy, unit, datasetSizeFrom } = report;
  const layers = tabular?.hidden.length
    ? `MLP, hidden units: ${tabular.hidden.join(', ')}`
    : 'Linear';
  return html`
    <h2>Settings</h2>
    ${table([
      ['Model', tabular && layers],
      ['Base model', pretrained?.base.name],
      ['Its commit', pretrained?.base.commit],
      ['SHA-256 of its weights', pretrained?.base.sha256],
      ['Task and method', pretrained && `${pretrained.task}, ${pretrained.method}`],
      ['Labels', pretrained?.labels?.join(', ')],
      ['Inputs', tabular?.inputs.join(', ')],
      [
        'Protected unit',
        unit === 'user' ? `One user${tabular ? `, by ${tabular.userId}` : ''}` : 'One row',
      ],
      ['Neighbouring datasets', 'Add or remove one unit'],
      ['Dataset size', `${report.datasetSize} (${SIZE_SOURCES[datasetSizeFrom]})`],
      ['Mechanism', strategy ? `${report.mechanism}, ${strategy}` : report.mechanism],
      ['Sampling', report.sampling.kind],
      ['Expected batch size', roundedUp(report.expectedBatchSize, 7)],
      ['Steps', `${report.steps} of ${report.plannedSteps}`],
      ['Noise multiplier', report.noiseMultiplier.toPrecision(5)],
      ['Clipping', `${clipping.kind}, norm ${clipping.clipNorm ?? 'adaptive'}`],
      [
        'Accountant',
        report.monteCarlo
          ? 'Monte Carlo upper bound'
          : 'Upper bound from the privacy loss distribution',
      ],
      ['Backend', report.backend],
    ])}
    <p>To recompute ε, run <code>hushgrad verify report.json</code>.</p>
  `;
}
