import type { Env } from '../env';

export const AWS_ATTEMPTS = 3;

/**
 * How long one attempt at a call may take, as a hung one must not outlast an incident's lease. A stand-in such as moto may be
 * given longer: on a busy machine it takes seconds over what AWS answers at once.
 */
export const attemptLimit = (env: Env, ms = 3000): number =>
  (env.AWS_ENDPOINT_URL && Number(env.FLEETMEND_LAB_AWS_TIMEOUT_MS)) || ms;
