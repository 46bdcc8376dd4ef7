import { setImmediate } from 'node:timers/promises';
import * as tf from '@tensorflow/tfjs';
import { processFromJSON } from '../privacy/accounting';
import { sumUp } from '../base/numerics/rounding';
import type { Control } from '../privacy/accounting/task';
import { joinWorld } from '../mechanisms/mpi';
import { describeOptimizer } from '../mechanisms/optimizers';
import type { Audit } from './audit';
import type { Checkpoint } from './checkpoint/checkpoint';
import type { FunctionModel } from './models/model';
import type { TrainOptions, TrainingData } from './options';
import { atNearbySizes } from '../privacy/planning/truncation';
import { Progress, isTerminal, showComparison, withAccountingProgress } from './progress-bar';
import type { Report } from '../privacy/report/report';
import { bind } from './stages/bind';
import { Cleanup } from './stages/cleanup';
import { type Paid, commit } from './stages/commit';
import { type Resize, open } from './stages/open';
import { price } from './stages/price';
import { resolve } from './stages/resolve';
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
function epsilonByStep({ choice, request }: Paid): ((step: number) => number) | undefined {
  const { sampling, delta, accountantSettings, countEpsilon = 0 } = choice;
  if (sampling.kind !== 'poisson') return undefined;
  const { version, process } = choice.process;
  const single = process.kind === 'composition' ? process.terms[0].process : process;
  const sizes = [request.datasetSize, request.datasetSize + 1];
  const variants = atNearbySizes(processFromJSON({ version, process: single }), sizes);
  return (step) =>
    sumUp(
      Math.max(...variants.map((one) => one.repeat(step).epsilonAt(delta, accountantSettings))),
      countEpsilon,
    );
}

/** Takes the steps that are left, or stops at the signal. */
async function runSteps(
  run: Paid,
  progress?: Progress,
): Promise<Pick<Checkpoint, 'step' | 'validation'>> {
  const { model, plan, learner, objective, dataset, users, validationData, stored, team } = run;
  const { optimizer, checkpoint, signal, onStep } = run.options;
  const { steps } = plan;
  const epsilonAfter = epsilonByStep(run) ?? ((): number => plan.epsilon);
  const epoch = Math.max(1, Math.round(run.request.datasetSize / plan.expectedBatchSize));
  const validateEvery = run.options.validation?.everySteps ?? epoch;
  const saveEvery = checkpoint?.everySteps ?? epoch;
  const history = stored?.validation ?? [];

  let step = stored?.step ?? 0;
  const tuning = (): string => JSON.stringify(describeOptimizer(optimizer));
  const first = tuning();
  let saved = { step, tuning: first };
  /** Every rank calls it at the same points, whatever it has to save itself. */
  async function save(ready = true): Promise<void> {
    if (!checkpoint) return;
    const changed = ready && (saved.step !== step || saved.tuning !== tuning());
    if (!(team ? team.world.any(changed) : changed)) return;
    if (step < steps) team?.agreeOnOptimizer(optimizer);
    team?.agreeOnWeights(model);
    await run.save(step, history);
    saved = { step, tuning: tuning() };
  }

  const batches = plan.sampler[Symbol.iterator]();
  let turnEnds = performance.now() + TURN_MS;
  while (step < steps && !(team ? team.stopped(optimizer) : signal?.aborted)) {
    const drawn: Int32Array = batches.next().value;
    const sampled = run.auditor?.recordsAt(drawn) ?? team?.shareOf(drawn) ?? drawn;
    const byUser = users?.batch(sampled);
    const batch = await dataset.read(byUser?.indices ?? sampled);
    let unsafeStatistics;
    try {
      unsafeStatistics = learner.step(batch, byUser?.rowCounts);
    } finally {
      tf.dispose(batch);
      run.shaped();
    }
    const taken = ++step;

    let validation: ValidationResult | undefined;
    if (validationData && (step % validateEvery === 0 || step === steps)) {
      validation = await validate(objective, validationData, step, (use) =>
        learner.withResult(use),
      );
      history.push(validation);
    }
    // A resumed run does not repeat the call to `onStep`, so what that does to the optimizer must be
    // in the checkpoint. Once it is known to do anything, the checkpoint waits for it.
    const due = step % saveEvery === 0;
    if (due) await save(tuning() === first);
    progress?.update(step, validation);
    try {
      await onStep?.({
        step,
        steps,
        get epsilon() {
          return epsilonAfter(taken);
        },
        ...(validation && { validation }),
        ...(unsafeStatistics && { unsafeStatistics }),
      });
    } catch (error) {
      // Over ranks, nobody else will come to save.
      if (due && !team) await save();
      throw error;
    }
    if (due) await save();
    if (performance.now() >= turnEnds) {
      await setImmediate();
      turnEnds = performance.now() + TURN_MS;
    }
  }
  await save();
  return { step, validation: history };
}

async function runPaid(run: Paid, shown: boolean): Promise<Run> {
  const { choice } = run;
  const soFar = epsilonByStep(run);
  if (shown && choice.comparison) showComparison(choice.comparison);
  const progress = shown ? new Progress(run.stored?.step ?? 0, choice, soFar) : undefined;
  try {
    const { step, validation } = await runSteps(run, progress);
    run.learner.finish();
    run.team?.agreeOnWeights(run.model);
    if (step > 0) run.shaped();
    const report: Report =
      step < choice.steps
        ? {
            ...run.report,
            steps: step,
            stoppedBy: 'signal',
            ...(soFar && { epsilonSoFar: soFar(step) }),
          }
        : run.report;
    const audit = await run.auditor?.finish(report);
    return { report, validation, ...(audit && { audit }) };
  } finally {
    progress?.stop();
  }
}

/** `train`, with options that `resize` settles once the size is known. */
export async function trainSized(
  model: tf.LayersModel | FunctionModel,
  data: TrainingData,
  options: TrainOptions,
  resize?: Resize,
): Promise<Run> {
  const world = joinWorld(options?.distributed?.timeout);
  const shown = options?.progress !== false && isTerminal() && !world?.rank;
  const cleanup = new Cleanup();
  async function setUp(onProgress?: Control['onProgress']): Promise<Paid> {
    const resolved = await resolve(model, data, options, world, cleanup);
    const opened = await open(resolved, resize);
    const priced = await price(opened, onProgress);
    return commit(await bind(priced));
  }
  const prepare = (): Promise<Paid> => (shown ? withAccountingProgress(setUp) : setUp());
  const run = (paid: Paid): Promise<Run> => runPaid(paid, shown);
  try {
    return await (world ? world.together(prepare, run) : run(await prepare()));
  } finally {
    await cleanup.run();
  }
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
  return trainSized(model, data, options);
}
