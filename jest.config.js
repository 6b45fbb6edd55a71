const project = (connection, testMatch) => ({
  displayName: connection,
  globals: { LAB_CONNECTION: connection },
  testMatch,
  testEnvironment: '<rootDir>/test/lab/environment.cjs',
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023', experimental: { keepImportAttributes: true } } }] },
  extensionsToTreatAsEsm: ['.ts'],
  modulePathIgnorePatterns: ['<rootDir>/build', '<rootDir>/release'],
});

/** The agent is the recommended way to reach a cluster, so the cluster suites run through one. This one also runs directly. */
const BOTH_WAYS = 'founding-cases';
/** These are about the back end's own connection to a cluster, or bring their own agent. */
const ONLY_DIRECT = 'agent,agent-backend,chart,engine,fleet,mcp,released,released-format-2';
/** These would take CI past its time limit, so "npm run test:long" runs them. */
const LONG = 'audit,console,kubeconfig,large-reads,real-clients,scan,scan-gaps,secret-diagnoses,workload-diagnoses';
const LONG_AND_DIRECT = 'api-server-trouble,outages,routine-work';
const cluster = (suites) => `<rootDir>/test/cluster/{${suites}}.test.ts`;
const OTHER_CLUSTER_SUITES = ['<rootDir>/test/cluster/*.test.ts', `!**/{${ONLY_DIRECT},${LONG_AND_DIRECT}}.test.ts`];

/** `suites` names those that "npm test" leaves out. */
function projectsFor(suites) {
  if (suites === 'direct') return [project('direct', [...OTHER_CLUSTER_SUITES, `!**/${BOTH_WAYS}.test.ts`])];
  if (suites === 'long') return [project('agent', [cluster(LONG)]), project('direct', [cluster(LONG_AND_DIRECT)])];
  if (suites) return [project('direct', [`<rootDir>/test/${suites}/*.test.ts`])];
  return [
    project('agent', [...OTHER_CLUSTER_SUITES, `!**/{${LONG}}.test.ts`]),
    project('direct', ['<rootDir>/test/{unit,aws}/*.test.ts', cluster(`${ONLY_DIRECT},${BOTH_WAYS}`)]),
  ];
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
