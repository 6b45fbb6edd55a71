import { rule } from '../../lab/stage';
import { SECRETS_STORE, startCsiDriver } from '../stage/csi-driver';
import { account, custom, newPassword, pullSecret, secret } from '../stage/manifests';
import { callsWithToken, deployment, fromSecret, IDLES, standIn, startsWith } from '../stage/workloads';
import { accountNamed, restartOf, SECRETS } from '../writes';
import { ABSENT, REFUSED } from './words';

const reading = (name, ...keys) =>
  deployment('web', IDLES, { env: Object.fromEntries(keys.map((key) => [key.toUpperCase(), fromSecret(name, key)])) });

async function stagePull(it, changes) {
  const registry = await it.lab.registry();
  const web = deployment('web', IDLES, { account: 'web', container: registry.container });
  await it.create(pullSecret('registry-login', { ...registry, ...changes }), account('web'), web);
}
const listLogin = (it) => it.change(account('web', { imagePullSecrets: [{ name: 'registry-login' }] }));

const externalSecret = (name, target) =>
  custom('externalSecret', name, {
    ...{ secretStoreRef: { kind: 'SecretStore', name: 'vault' }, target },
    data: [{ secretKey: 'value', remoteRef: { key: `shop/${name}` } }],
  });

/** The External Secrets Operator is a stand-in. Its store's token has been revoked. */
async function stageStore(it, ...objects) {
  it.token = newPassword();
  const vault = {
    server: await it.outsideService([it.token]),
    auth: { tokenSecretRef: { name: 'vault-login', key: 'token' } },
  };
  await it.grant(
    'syncer',
    rule('external-secrets.io', '*', 'get list patch'),
    rule('', 'secrets configmaps events', 'get create patch'),
  );
  await it.create(
    ...[
      secret('vault-login', { token: newPassword() }),
      custom('secretStore', 'vault', { provider: { vault } }),
      ...objects,
    ],
    ...[account('syncer'), deployment('syncer', standIn('external-secrets', 'sync'), { account: 'syncer' })],
  );
}
const storeIsDown = {
  symptom: /SecretStore "vault" is not ready/,
  needs: 'a token that the store accepts',
  fix: (it) => it.change(secret('vault-login', { token: it.token })),
};
const TWELVE = [...'abcdefghijkl'].map((letter) => `service-${letter}`);

export const missing = [
  {
    name: 'pull-secret-not-listed',
    stage: (it) => stagePull(it),
    symptom: /no basic auth credentials|401 Unauthorized/,
    cause: ['registry-login', /imagePullSecrets/],
    writes: [accountNamed('web'), restartOf('web')],
    fix: listLogin,
  },
  {
    name: 'pull-login-outdated',
    stage: (it) => stagePull(it, { password: newPassword() }),
    symptom: /no basic auth credentials|401 Unauthorized/,
    cause: ['registry-login', REFUSED],
    // Nothing shows that the login is outdated until it has been tried.
    writes: [accountNamed('web'), restartOf('web')],
    needs: "the registry's password",
    async fix(it) {
      await it.change(pullSecret('registry-login', await it.lab.registry()));
      await listLogin(it);
    },
  },
  {
    name: 'secret-with-near-name',
    stage: (it) => it.create(secret('nimbus', { token: newPassword() }), reading('nimbus-csi', 'token')),
    symptom: /secret "nimbus-csi" not found/,
    cause: ['nimbus-csi', 'nimbus'],
    writes: [SECRETS],
    fix: (it) => it.change(reading('nimbus', 'token')),
  },
  {
    name: 'secret-with-same-keys',
    stage: (it) =>
      it.create(
        secret('bucket-access', { access_id: 'shop', access_key: newPassword() }),
        secret('mailer', { password: newPassword() }),
        reading('storage', 'access_id', 'access_key'),
      ),
    symptom: /secret "storage" not found/,
    cause: ['storage', 'bucket-access'],
    writes: [SECRETS],
    fix: (it) => it.change(reading('bucket-access', 'access_id', 'access_key')),
  },
  {
    // The CSI driver is a stand-in, so the fix also makes the Secret that the real one would.
    name: 'class-syncs-nothing',
    async stage(it) {
      await startCsiDriver(it);
      const csi = { driver: SECRETS_STORE, readOnly: true, volumeAttributes: { secretProviderClass: 'key-vault' } };
      await it.create(
        custom('secretProviderClass', 'key-vault', {
          provider: 'azure',
          parameters: { objects: 'array:\n  - |\n    objectName: password\n' },
        }),
        deployment('web', IDLES, {
          env: { PASSWORD: fromSecret('ledger-login', 'password') },
          mounts: { '/vault': { csi } },
        }),
      );
    },
    symptom: /secret "ledger-login" not found/,
    cause: ['key-vault', /secretObjects/],
    needs: 'an edit of the class',
    fix: (it) => it.create(secret('ledger-login', { password: newPassword() })),
  },
  {
    ...storeIsDown,
    name: 'store-down-for-twelve',
    stage: (it) =>
      stageStore(
        it,
        ...TWELVE.map((name) => externalSecret(name)),
        deployment('web', IDLES, { container: { envFrom: TWELVE.map((name) => ({ secretRef: { name } })) } }),
      ),
    cause: ['vault', /SecretStore/, /\b12\b|twelve/],
    isOneIncident: true,
  },
  {
    ...storeIsDown,
    name: 'store-down-for-config-map',
    stage: (it) =>
      stageStore(
        it,
        externalSecret('flags', { manifest: { apiVersion: 'v1', kind: 'ConfigMap' } }),
        deployment('web', IDLES, { container: { envFrom: [{ configMapRef: { name: 'flags' } }] } }),
      ),
    cause: ['vault', /SecretStore/],
    never: [/\bSecret "?(<namespace>\/)?flags\b/],
  },
  {
    name: 'secret-no-longer-wanted',
    stage: (it) => it.create(reading('retired-feed', 'token')),
    symptom: /secret "retired-feed" not found/,
    cause: ['retired-feed', ABSENT],
    needs: 'the knowledge that the workload can do without it',
    checksRecheck: true,
    fix: (it) => it.change(deployment('web', IDLES)),
  },
  {
    name: 'chart-secret-deleted',
    async stage(it) {
      const token = newPassword();
      const script = startsWith(callsWithToken(await it.outsideService([token])));
      it.chart = [
        secret('payments', { token }),
        deployment('web', script, { env: { API_TOKEN: fromSecret('payments', 'token') } }),
      ];
      await it.helm(...it.chart);
      await it.untilWorking();
      await it.remove(secret('payments', {}));
      await it.restart('web');
    },
    symptom: /secret "payments" not found/,
    cause: ['payments', /Helm|release/],
    never: [/Managed by (the )?Deployment/],
    writes: [SECRETS, restartOf('web')],
    fix: (it) => it.helm(...it.chart),
  },
];
