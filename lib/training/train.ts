import { setImmediate } from 'node:timers/promises';
import * as tf from '@tensorflow/tfjs';
import { processFromJSON } from '../accounting';
import { joinWorld } from '../distributed';
import type { Audit } from './audit';
import type { Checkpoint } from './checkpoint/checkpoint';
import { writeCheckpointFile } from './checkpoint/file';
import type { FunctionModel } from './model';
import type { TrainOptions, TrainingData } from './options';
import { atNearbySizes } from './plan/truncation';
import { Progress, isTerminal, showComparison, withAccountingProgress } from './progress';
import { type Report, makeReport } from './report';
import { type Prepared, setUp } from './set-up';
import { type ValidationResult, validate } from './validation';

export interface Run {
  readonly report: Report;
  /** The scores on the validation data, in order. */
  readonly validation: readonly ValidationResult[];
  /** Present with the `audit` option. Unlike the report, it is not private. */
  readonly audit?: Audit;
}

/** How long steps may follow one another before timers and I/O get a turn. */
const TURN_MS = 10;

/** ε after a number of steps. Only Poisson DP-SGD is priced by the step. */
function epsilonByStep({ choice, request }: Prepared): ((step: number) => number) | undefined {
  const { sampling, delta, accountantSettings } = choice;
  if (sampling.kind !== 'poisson') return undefined;
  const { version, process } = choice.process;
  const single = process.kind === 'composition' ? process.terms[0].process : process;
  const sizes = [request.datasetSize, request.datasetSize + 1];
  const variants = atNearbySizes(processFromJSON({ version, process: single }), sizes);
  return (step) =>
    Math.max(...variants.map((one) => one.repeat(step).epsilonAt(delta, accountantSettings)));
}

/** Takes the steps that are left, or stops at the signal. */
async function runSteps(
  prepared: Prepared,
  options: TrainOptions,
  progress?: Progress,
): Promise<Pick<Checkpoint, 'step' | 'validation'>> {
  const { plan, learner, objective, dataset, users, validationData, identity, resumed } = prepared;
  const { checkpoint, signal, onStep } = options;
  const { steps } = plan;
  const { team } = prepared;
  const epsilonAfter = epsilonByStep(prepared) ?? ((): number => plan.epsilon);
  const epoch = Math.max(1, Math.round(prepared.request.datasetSize / plan.expectedBatchSize));
  const validateEvery = options.validation?.everySteps ?? epoch;
  const saveEvery = checkpoint?.everySteps ?? epoch;
  const history = resumed?.validation ?? [];

  let step = resumed?.step ?? 0;
  let savedStep = resumed?.step;
  async function save(): Promise<void> {
    if (!checkpoint || !identity || savedStep === step) return;
    const contents: Checkpoint = { ...identity, step, state: learner.state(), validation: history };
    await (team
      ? team.checkpoints.save(checkpoint.path, contents)
      : writeCheckpointFile(checkpoint.path, contents));
    savedStep = step;
  }
  // The key is on disk before the first release, so a restart repeats this run and adds no other.
  await save();

  const batches = plan.sampler[Symbol.iterator]();
  let turnEnds = performance.now() + TURN_MS;
  while (step < steps && !(team ? team.stopped() : signal?.aborted)) {
    const drawn: Int32Array = batches.next().value;
    const sampled = prepared.auditor?.recordsAt(drawn) ?? team?.shareOf(drawn) ?? drawn;
    const byUser = users?.batch(sampled);
    const batch = await dataset.read(byUser?.indices ?? sampled);
    let unsafeStatistics;
    try {
      unsafeStatistics = learner.step(batch, byUser?.rowCounts);
    } finally {
      tf.dispose(batch);
    }
    const taken = ++step;

    let validation: ValidationResult | undefined;
    if (validationData && (step % validateEvery === 0 || step === steps)) {
      validation = await validate(objective, validationData, step, (use) =>
        learner.withResult(use),
      );
      history.push(validation);
    }
    if (step % saveEvery === 0) await save();
    progress?.update(step, validation);
    if (onStep) {
      await onStep({
        step,
        steps,
        get epsilon() {
          return epsilonAfter(taken);
        },
        ...(validation && { validation }),
        ...(unsafeStatistics && { unsafeStatistics }),
      });
    }
    if (performance.now() >= turnEnds) {
      await setImmediate();
      turnEnds = performance.now() + TURN_MS;
    }
  }
  await save();
  return { step, validation: history };
}

/**
 * Trains `model` in place with differential privacy. A signal during set-up rejects with its
 * reason. Once steps have begun, it ends the run in good order, and the report says so.
 */
export async function train(
  model: tf.LayersModel | FunctionModel,
  data: TrainingData,
  options: TrainOptions,
): Promise<Run> {
  const world = joinWorld();
  const shown = options?.progress !== false && isTerminal() && !world?.rank;
  const prepare = (): Promise<Prepared> =>
    shown
      ? withAccountingProgress((onProgress) => setUp(model, data, options, world, onProgress))
      : setUp(model, data, options, world);
  const run = (prepared: Prepared): Promise<Run> => runPrepared(prepared, options, shown);
  if (world) return world.together(prepare, run, ({ learner }) => learner.dispose());
  return run(await prepare());
}

async function runPrepared(
  prepared: Prepared,
  options: TrainOptions,
  shown: boolean,
): Promise<Run> {
  const { request, choice, circumstances, learner } = prepared;
  const soFar = epsilonByStep(prepared);
  let progress: Progress | undefined;
  try {
    if (shown) {
      if (choice.comparison) showComparison(choice.comparison);
      progress = new Progress(prepared.resumed?.step ?? 0, choice, soFar);
    }
    const { step, validation } = await runSteps(prepared, options, progress);
    learner.finish();
    const epsilonSoFar = step < choice.steps ? soFar?.(step) : undefined;
    const report = makeReport(request, choice, circumstances, { steps: step, epsilonSoFar });
    const audit = await prepared.auditor?.finish(report);
    return { report, validation, ...(audit && { audit }) };
  } finally {
    progress?.stop();
    learner.dispose();
  }
}
