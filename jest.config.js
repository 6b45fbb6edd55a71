const project = (connection, testMatch) => ({
  displayName: connection,
  globals: { LAB_CONNECTION: connection },
  testMatch,
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023', experimental: { keepImportAttributes: true } } }] },
  extensionsToTreatAsEsm: ['.ts'],
  modulePathIgnorePatterns: ['<rootDir>/build'],
});

/** The other cluster suites are about the forwarder, stored credentials, or the agent itself. */
const BOTH_WAYS =
  'crashes,decisions,forged-evidence,founding-cases,gitops,grants,helm,model,namespaces,other-writers,owners,patches,rbac,rechecks,renewal,secret-diagnoses,secrets,teams';
/** For the slow suites, which "npm test" leaves out. */
const { FLEETMEND_LAB_SUITES: folder } = process.env;

// The lab's control planes are short-lived, so they trade memory and durability for time.
Object.assign(process.env, { GOGC: '400', ETCD_UNSAFE_NO_FSYNC: 'true' });

export default {
  projects: folder
    ? [project('direct', [`<rootDir>/test/${folder}/*.test.ts`])]
    : [
        project('direct', ['<rootDir>/test/{unit,cluster,aws}/**/*.test.ts']),
        project('agent', [`<rootDir>/test/cluster/{${BOTH_WAYS}}.test.ts`]),
      ],
  testTimeout: 300_000,
  // Each cluster suite boots a control plane of its own, at about 700 MB.
  // They spend much of their time waiting, so three keep two cores busy.
  maxWorkers: 3,
};
