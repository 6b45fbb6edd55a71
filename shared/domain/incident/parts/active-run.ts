import type { Granted } from './consent';

interface UnderWay {
  /** What people have been told is wrong with it. */
  alarm?: 'stalled' | 'secret-absent';
}

/**
 * What the incident's runs are doing, and for whom. A run that is stranded in a cluster which was removed keeps this.
 * `consent` is absent for an automatic run. It is needed again if the run is cut off before it writes.
 */
export type ActiveRun = (
  | { is: 'none'; alarm?: undefined }
  | ({ is: 'apply'; consent?: Granted } & UnderWay)
  | ({ is: 'undo' | 'cancel'; by: string } & UnderWay)
) & {
  /** When an automatic run was charged to the budgets. It outlasts a withdrawal, so that a second try costs nothing. */
  chargedAt?: number;
};

export const NO_RUN: ActiveRun = { is: 'none' };

interface Running {
  activeRun: ActiveRun;
}

export const consentOfRun = ({ activeRun }: Running): Granted | undefined =>
  activeRun.is === 'apply' ? activeRun.consent : undefined;

/** Who has asked for its repairs to be taken back, by an undo or a cancel. */
export const takerOf = ({ activeRun }: Running): string | undefined =>
  activeRun.is === 'undo' || activeRun.is === 'cancel' ? activeRun.by : undefined;
