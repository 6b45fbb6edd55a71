import fc from 'fast-check';
import { looksLikeCredential } from '../../shared/findings/credential-like';
import { cli } from '../lab/fleetmend';

test.each([
  ...['db', 'client-signer', 'sh.helm.release.v1.shop.v12', 'app-config-7k2m9f8h5t', 'default-token-x7k2p'],
  ...[
    'awsSecretAccessKey',
    'oauth2ClientSecret',
    'externalDatabaseAdminUserPassword',
    'ConnectionStrings__DefaultDb',
    'Smtp_Password',
    'sslCrtPEM',
    'myDbPwd',
    'POSTGRESQL_REPLICATION_PASSWORD',
    '.dockerconfigjson',
  ],
  ...[
    'postgresqlconnstr',
    'MySQL_ROOT_Password',
    'AzureAdB2C__ClientId',
    'Kafka__SASL_JAAS_Config',
    'backup-20261231120000',
    'system.serviceaccount',
    '123456789012.dkr.ecr.eu-west-1.amazonaws.com',
  ],
  ...[
    'validatingwebhookconfigurations',
    'certificatesigningrequests',
    'customresourcedefinitions',
    'resourceclaimtemplates',
  ],
  ...[
    'clusterrolebindings',
    'rbac.authorization.k8s.io',
    'poddisruptionbudgets',
    'kubernetesdashboard2',
    'csistoragecapacities',
  ],
  ...['postgresqlflexibleservers', 'httpscaledobjects', 'nginxproxyconfigs', 'rabbitmqclusters', 'strimzipodsets'],
])('%s is taken for a name', (name) => expect(looksLikeCredential(name)).toBe(false));

test.each([
  ...[
    'sdk-7c1e9a52-3f4b-4d8e-9a61-0b5c2e7f8d13',
    '0k69glu3c973x7q',
    '9f86d081884c7d659a2feaa0c55ad015',
    '3f2b8c1e-9d4a-4b7f-8e21-5c6d7a8b9c0d',
    'key-3ax6xnjp29jd6fds4gc373sgvjxteol0',
  ],
  ...[`AKIA${'EXAMPLE'.repeat(2)}AB`, `ghp_${'example'.repeat(5)}`, 'Xk9mP2vL7q', 'eyJhbGciOiJub25lIn0.e30.'],
])('%s is taken for a credential', (value) => expect(looksLikeCredential(value)).toBe(true));

test.each([
  ['hexadecimal digits', '0123456789abcdef', 16],
  ['small letters and digits', 'abcdefghijklmnopqrstuvwxyz0123456789', 32],
  ['small letters and digits', 'abcdefghijklmnopqrstuvwxyz0123456789', 16],
  ['letters and digits', 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789', 20],
  ['base64url', 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_', 32],
])('at least 99 of 100 random keys of %s are taken for credentials', (_, alphabet, length) => {
  const key = fc.string({ unit: fc.constantFrom(...alphabet), minLength: length, maxLength: length });
  const keys = fc.sample(key, { numRuns: 2000, seed: 1, unbiased: true });
  expect(keys.filter(looksLikeCredential).length / keys.length).toBeGreaterThanOrEqual(0.99);
});

test('"explain" hides a value that stands in the place of a name', async () => {
  const value = '9f86d081884c7d659a2feaa0c55ad015';
  const input = `auth failed: secret ${value} not found\napi key ${value} not found in secret shop/db\n`;
  for (const flags of [[], ['--json']]) {
    const { stdout } = await cli(['explain', ...flags], { input });
    expect([stdout.includes(value), stdout]).toEqual([
      false,
      expect.stringContaining('Secret shop/db lacks the key (hidden)'),
    ]);
  }
});
