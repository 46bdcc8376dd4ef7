// What train() needs of the ledger.
import { type ProcessJSON, processFromJSON } from '../accounting';
import { checkOptions, ConfigurationError, describe } from '../errors';
import { datasetFor } from './budgets';
import { Ledger, storeOf } from './ledger';
import { priceOfBound } from './price';
import { ABOUT, type About, checkAbout, subjectOf } from './requests';
import { reserveRun, type Start } from './reservation';

/** Where a training run is charged. `id` names the run. */
export interface RunRegistration extends About {
  ledger: Ledger;
}

/** The accountant's verdict on a whole run, which the trainer already has. */
interface RunPrice {
  readonly process: ProcessJSON;
  readonly epsilon: number;
  readonly delta: number;
  readonly failureProbability: number;
}

export function checkRegistration(registration: RunRegistration): void {
  checkOptions('ledger', registration, ['ledger', ...ABOUT]);
  const { ledger } = registration;
  if (!(ledger instanceof Ledger)) {
    throw new ConfigurationError(
      `ledger.ledger must come from openLedger, got ${describe(ledger)}.`,
    );
  }
  datasetFor(storeOf(ledger), checkAbout(registration));
}

export function chargeRun(
  registration: RunRegistration,
  { process, epsilon, delta, failureProbability }: RunPrice,
  start: Start,
): void {
  const subject = {
    ...subjectOf({ mechanism: processFromJSON(process), delta }),
    price: () => priceOfBound(epsilon, delta, failureProbability),
  };
  reserveRun(storeOf(registration.ledger), checkAbout(registration), subject, start);
}
