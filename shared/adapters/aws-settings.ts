/** For a stand-in such as moto, which on a busy machine takes seconds over what AWS answers at once. */
const standInMs = process.env.AWS_ENDPOINT_URL ? Number(process.env.FLEETMEND_LAB_AWS_TIMEOUT_MS) : undefined;

/** The SDK has no timeouts of its own, and a hung call must not outlast an incident's lease. */
export const AWS_SETTINGS = {
  maxAttempts: 3,
  requestHandler: {
    connectionTimeout: standInMs || 1500,
    requestTimeout: standInMs || 3000,
    throwOnRequestTimeout: true,
  },
};
