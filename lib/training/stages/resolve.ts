import type * as tf from '@tensorflow/tfjs';
import type { World } from '../../mechanisms/mpi';
import { checkNotDisposed } from '../../mechanisms/optimizers';
import { wiringDigest } from '../checkpoint/likeness';
import { settingsOf } from '../checkpoint/settings';
import type { RunSettings } from '../checkpoint/settings';
import { type Dataset, isSource, openDataset } from '../data/dataset';
import { Users } from '../data/users';
import { claim } from '../models/exclusive';
import { type Series, checkSeries } from '../../privacy/report/series';
import { type FunctionModel, type Trainee, toTrainee } from '../models/model';
import { Objective } from '../models/objective';
import { type TrainOptions, type TrainingData, checkTrainOptions } from '../options';
import type { CheckedPrivacy } from '../../privacy/planning/options';
import type { Report } from '../../privacy/report/report';
import { checkSupported } from '../ranks/options';
import { Team } from '../ranks/mpi-ranks';
import type { Cleanup } from './cleanup';

/** The private data, of which nothing is read until it is asked for. */
export interface Records {
  dataset(): Promise<Dataset>;
  users(): Users | undefined;
  /** The exact number of examples, or of users. */
  count(): number;
}

/** A run whose options have been checked, and whose model and optimizer no other run is using. */
export interface Resolved {
  readonly options: TrainOptions;
  readonly privacy: CheckedPrivacy;
  readonly unit: Report['unit'];
  readonly series: Series;
  readonly model: Trainee;
  readonly objective: Objective;
  readonly records: Records;
  readonly validationData?: Dataset;
  /** Present under mpirun. */
  readonly team?: Team;
  readonly cleanup: Cleanup;
}

export function runSettings({ model, privacy, options, series, team }: Resolved): RunSettings {
  return {
    ...settingsOf(model, privacy, options, series),
    ...(team && { distributed: JSON.stringify(team.layout) }),
  };
}

export async function resolve(
  given: tf.LayersModel | FunctionModel,
  data: TrainingData,
  options: TrainOptions,
  world: World | undefined,
  cleanup: Cleanup,
): Promise<Resolved> {
  const privacy = checkTrainOptions(data, options);
  if (world) checkSupported(options, privacy);
  const team = world && new Team(world, options);
  const { optimizer, validation, views, signal } = options;
  const { userIds } = data;
  const unit = userIds === undefined ? 'example' : 'user';
  const series = checkSeries(options.privacy, unit);
  const model = toTrainee(given);
  const objective = new Objective(model, options.loss);
  checkNotDisposed(optimizer);
  signal?.throwIfAborted();
  cleanup.always(claim(model, optimizer));

  // A table's shapes are known without reading it. A source must be asked, so it waits its turn.
  const signature = { inputs: model.inputs, outputs: model.outputs };
  const open = (): Promise<Dataset> => openDataset('data', data, { ...signature, views });
  const table = isSource(data) ? undefined : await open();
  const rows = isSource(data) ? data.length : table!.rows;
  const validationData = validation && (await openDataset('validation', validation, signature));
  let users: Users | undefined;
  const records: Records = {
    dataset: async () => table ?? open(),
    users: () => (userIds === undefined ? undefined : (users ??= new Users(userIds, rows))),
    count: () => records.users()?.count ?? rows,
  };

  const parts = { model, objective, records, validationData, team, cleanup };
  const run: Resolved = { options, privacy, unit, series, ...parts };
  team?.agreeOnSettings({ ...runSettings(run), unit, wiring: `sha256:${wiringDigest(model)}` });
  return run;
}
