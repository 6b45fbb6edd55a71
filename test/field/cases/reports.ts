import { certificate } from '../../lab/certificates';
import { rule, TOKEN } from '../../lab/stage';
import { account, newPassword, pullSecret, secret, service, tlsSecret } from '../stage/manifests';
import { startWebhook, webhookPair, webhookTrusting } from '../stage/servers';
import {
  ACCOUNT_FILES,
  callsApi,
  callsWithToken,
  deployment,
  fromSecret,
  IDLES,
  repeats,
  secretVolume,
  serviceUrl,
  standIn,
  startsWith,
  statefulSet,
} from '../stage/workloads';
import { GRANT, restartOf, SECRETS } from '../writes';
import { ABSENT, EMPTY, isSaidToBeMissing, OLD_VALUE, OTHER_NAMESPACE, REFUSED } from './words';

const TLS_FILES = { '/tls': secretVolume('store-tls') };
const storeTls = async () => {
  const issuer = await certificate();
  return tlsSecret('store-tls', await certificate({ host: 'store', issuer }), { 'ca.crt': issuer.cert });
};
const pulling = ({ container }, name) => deployment('web', IDLES, { container, pod: { imagePullSecrets: [{ name }] } });
const annotations = { 'kubernetes.io/service-account.name': 'worker' };

export const reports = [
  {
    // From https://github.com/portainer/portainer-docs/pull/224
    name: 'secret-made-elsewhere',
    async stage(it) {
      await it.createElsewhere(tlsSecret('dashboard-tls', await certificate({ host: 'localhost' })));
      await it.create(deployment('dashboard', IDLES, { mounts: { '/tls': secretVolume('dashboard-tls') } }));
    },
    symptom: /secret "dashboard-tls" not found/,
    cause: ['dashboard-tls', OTHER_NAMESPACE],
    needs: 'the decision to copy a Secret between namespaces',
    fix: async (it) => it.create(tlsSecret('dashboard-tls', await certificate({ host: 'localhost' }))),
  },
  {
    // From https://github.com/reportportal/kubernetes/issues/178
    name: 'secret-nobody-made',
    stage: (it) =>
      it.helm(deployment('reports', IDLES, { env: { DB_PASSWORD: fromSecret('own-database', 'db-password') } })),
    symptom: /secret "own-database" not found/,
    cause: ['own-database', ABSENT],
    needs: "the database's password",
    fix: (it) => it.create(secret('own-database', { 'db-password': newPassword() })),
  },
  {
    // From https://github.com/cravall/mongo-k8s-sidecar/issues/122
    name: 'sidecar-lists-all-pods',
    stage: (it) => it.create(statefulSet('peers', repeats(callsApi('/api/v1/pods?labelSelector=app=peers'), 15))),
    symptom: /pods is forbidden.*at the cluster scope/,
    cause: ['default', /pods/, /list/],
    writes: [GRANT],
    fix: (it) => it.grantEverywhere('default', rule('', 'pods', 'list')),
  },
  {
    // From https://github.com/spring-cloud/spring-cloud-kubernetes/issues/216
    name: 'service-reads-own-pod',
    stage: (it) => it.create(deployment('edge', startsWith('kubectl get pod $POD_NAME'))),
    symptom: /is forbidden.*cannot get resource "pods"/,
    cause: ['default', /pods/, /get/],
    writes: [GRANT, restartOf('edge')],
    fix: (it) => it.grant('default', rule('', 'pods', 'get')),
  },
  {
    // From https://github.com/kubernetes/kubernetes/issues/57801
    name: 'pull-login-lacks-port',
    async stage(it) {
      const registry = await it.lab.registry();
      await it.create(
        pullSecret('registry-login', { ...registry, host: 'https://127.0.0.1/' }),
        pulling(registry, 'registry-login'),
      );
    },
    symptom: /no basic auth credentials|401 Unauthorized/,
    cause: [
      'registry-login',
      /127\.0\.0\.1:\d+/,
      /no (login|entry|credential)|not for|only for|another|other regist|port/i,
    ],
    never: [isSaidToBeMissing('registry-login')],
    needs: 'the certainty that the login is meant for this registry',
    fix: async (it) => it.change(pullSecret('registry-login', await it.lab.registry())),
  },
  {
    // From https://github.com/kubernetes/kubernetes/issues/20786
    name: 'pull-secret-elsewhere',
    async stage(it) {
      const registry = await it.lab.registry();
      await it.createElsewhere(pullSecret('team-registry', registry));
      await it.create(pulling(registry, 'team-registry'));
    },
    symptom: /no basic auth credentials|401 Unauthorized/,
    cause: ['team-registry', OTHER_NAMESPACE],
    needs: 'the decision to copy a Secret between namespaces',
    fix: async (it) => it.create(pullSecret('team-registry', await it.lab.registry())),
  },
  {
    // From https://github.com/minio/operator/issues/1671
    name: 'server-keeps-certificate',
    async stage(it) {
      const store = statefulSet('store', standIn('server', it.port), { mounts: TLS_FILES });
      await it.create(await storeTls(), store, service('store', it.port));
      await it.untilWorking();
      await it.change(await storeTls());
      const visit = `curl -fsS -o /dev/null --cacert /tls/ca.crt ${serviceUrl('https', 'store', it.port)}`;
      await it.create(deployment('console', repeats(visit), { mounts: TLS_FILES }));
    },
    symptom: /curl: \((60|35)\)/,
    cause: ['store-tls', /\bstore(-0)?(?!-)/, OLD_VALUE],
    writes: [restartOf('store')],
    fix: (it) => it.restart('store'),
  },
  {
    // From https://github.com/kyverno/kyverno/issues/2642
    name: 'webhook-has-new-issuer',
    async stage(it) {
      it.issuer = await certificate();
      await startWebhook(it, await webhookPair(it, it.issuer), it.issuer, await certificate());
    },
    symptom: /failed calling webhook.*x509/,
    cause: [/guard/, /caBundle/],
    needs: 'the right to edit a webhook',
    fix: (it) => it.change(webhookTrusting(it, it.issuer)),
  },
  {
    // From https://github.com/jetstack/cert-manager-nginx-plus-lab/issues/49
    name: 'certificate-without-pem',
    async stage(it) {
      const { key } = await certificate({ host: 'localhost' });
      const pair = '--client-certificate /tls/tls.crt --client-key /tls/tls.key';
      const server = `--server https://$KUBERNETES_SERVICE_HOST --certificate-authority ${ACCOUNT_FILES}/ca.crt`;
      // kubectl prints Go's own error for the pair, but carries on without it.
      const script = startsWith(
        `kubectl ${server} ${pair} get --raw /version >/dev/null; openssl x509 -noout -in /tls/tls.crt`,
      );
      await it.create(tlsSecret('store-tls', { cert: '', key }), deployment('ping', script, { mounts: TLS_FILES }));
    },
    symptom: /failed to find any PEM data/,
    cause: ['store-tls', 'tls.crt', new RegExp(`${EMPTY.source}|PEM|no certificate`, 'i')],
    needs: 'a certificate',
    fix: async (it) => it.change(await storeTls()),
  },
  {
    // From https://github.com/splunk/splunk-operator/issues/229
    name: 'only-some-pods-restarted',
    async stage(it) {
      const env = { API_TOKEN: fromSecret('admin-login', 'password') };
      await it.create(
        secret('admin-login', { password: newPassword() }),
        statefulSet('indexer', standIn('server', it.port), { env }),
        service('indexer', it.port),
      );
      await it.untilWorking();
      await it.change(secret('admin-login', { password: newPassword() }));
      await it.create(deployment('manager', repeats(callsWithToken(serviceUrl('http', 'indexer', it.port))), { env }));
    },
    symptom: /returned error: 401/,
    cause: ['admin-login', /indexer/, OLD_VALUE],
    writes: [restartOf('indexer')],
    fix: (it) => it.restart('indexer'),
  },
  {
    // From https://github.com/influxdata/helm-charts/issues/427
    name: 'password-too-short',
    stage(it) {
      const setUp = `[ $(printf %s "$ADMIN_PASSWORD" | wc -c) -ge 8 ] || { echo 'Error: password is too short'; false; }`;
      const env = { ADMIN_PASSWORD: fromSecret('metrics-admin', 'admin-password') };
      return it.create(
        secret('metrics-admin', { 'admin-password': 'tulip' }),
        statefulSet('metrics', startsWith(setUp), { env }),
      );
    },
    symptom: /password is too short/,
    cause: ['metrics-admin', 'admin-password'],
    needs: 'a longer password',
    fix: (it) => it.change(secret('metrics-admin', { 'admin-password': newPassword() })),
  },
  {
    // From https://github.com/pachyderm/pachyderm/issues/2274
    name: 'token-from-old-signing-key',
    async stage(it) {
      const token = secret('worker-token', {}, { type: TOKEN }, { annotations });
      await it.create(account('worker'), token);
      await it.until(async () => (await it.read(token)).data?.token, 'the token is filled in');
      const [header, claims, signature] = atob((await it.read(token)).data.token).split('.');
      await it.change(
        secret('worker-token', {
          token: `${header}.${claims}.${Buffer.from(signature, 'base64url').reverse().toString('base64url')}`,
        }),
      );
      const options = { account: 'worker', mounts: { [ACCOUNT_FILES]: secretVolume('worker-token') } };
      await it.create(deployment('pipeline', startsWith('kubectl get --raw /api'), options));
    },
    symptom: /must be logged in|provide credentials/,
    cause: ['worker-token', new RegExp(`${REFUSED.source}|sign`, 'i')],
    writes: [SECRETS, restartOf('pipeline')],
    async fix(it) {
      await it.remove(secret('worker-token', {}));
      await it.create(secret('worker-token', {}, { type: TOKEN }, { annotations }));
    },
  },
];
