/** For a stand-in such as moto, which on a busy machine takes seconds over what AWS answers at once. */
const standInMs = process.env.AWS_ENDPOINT_URL ? Number(process.env.FLEETMEND_LAB_AWS_TIMEOUT_MS) : undefined;

interface AwsSettings {
  maxAttempts: number;
  requestHandler: { connectionTimeout: number; requestTimeout: number; throwOnRequestTimeout: boolean };
}

/** The SDK has no timeouts of its own, and a hung call must not outlast an incident's lease. */
export const awsSettings = (attemptMs = 3000): AwsSettings => ({
  maxAttempts: 3,
  requestHandler: {
    connectionTimeout: standInMs || Math.min(attemptMs, 1500),
    requestTimeout: standInMs || attemptMs,
    throwOnRequestTimeout: true,
  },
});
