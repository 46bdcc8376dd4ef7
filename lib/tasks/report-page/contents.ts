import type { Report } from '../../training';

/** A score on public rows. `baseline` is that of always giving the commonest class, or the mean. */
export interface Score {
  readonly metric: 'accuracy' | 'rmse';
  readonly value: number;
  readonly baseline: number;
  readonly rows: number;
}

/** A run's report, with what the command line adds to it. */
export interface PageReport extends Report {
  readonly tabular?: {
    readonly label: string;
    readonly inputs: readonly string[];
    readonly userId?: string;
    readonly hidden: readonly number[];
    readonly draftSchema: boolean;
    readonly validation?: Score;
  };
}

/** These come from the private data with no noise, so they are never stored in a report. */
export interface AuditSummary {
  readonly epsilon: number;
  readonly attackAuc: number;
  readonly canaries: number;
}
