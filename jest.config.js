const project = (connection, testMatch) => ({
  displayName: connection,
  globals: { LAB_CONNECTION: connection },
  testMatch,
  testEnvironment: '<rootDir>/test/lab/environment.cjs',
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023', experimental: { keepImportAttributes: true } } }] },
  extensionsToTreatAsEsm: ['.ts'],
  modulePathIgnorePatterns: ['<rootDir>/build', '<rootDir>/release'],
});

/** These cluster suites run both ways in "npm test". */
const ALWAYS_BOTH_WAYS = 'crashes,forged-evidence,founding-cases';
/** These run through an agent in "npm run test:agent". The rest are about the forwarder, stored credentials, or the agent itself. */
const BOTH_WAYS =
  'decisions,gitops,grants,helm,model,namespaces,other-writers,owners,patches,rbac,rechecks,renewal,secret-diagnoses,secrets,teams';
const throughAgent = (suites) => project('agent', [`<rootDir>/test/cluster/{${suites}}.test.ts`]);

/** `suites` names those that "npm test" leaves out. */
function projectsFor(suites) {
  if (suites === 'agent') return [throughAgent(BOTH_WAYS)];
  if (suites) return [project('direct', [`<rootDir>/test/${suites}/*.test.ts`])];
  return [project('direct', ['<rootDir>/test/{unit,cluster,aws}/**/*.test.ts']), throughAgent(ALWAYS_BOTH_WAYS)];
}

// The lab's control planes are short-lived, so they trade memory and durability for time.
Object.assign(process.env, { GOGC: '400', ETCD_UNSAFE_NO_FSYNC: 'true' });

export default {
  projects: projectsFor(process.env.FLEETMEND_LAB_SUITES),
  testTimeout: 300_000,
  // Each cluster suite boots a control plane of its own, at about 700 MB.
  // They spend much of their time waiting, so three keep two cores busy.
  maxWorkers: 3,
  // Jest never frees a suite's ES modules, and a large process is slow to start programs.
  workerIdleMemoryLimit: '500MB',
};
