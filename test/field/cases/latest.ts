// The last ten reports that were added. docs/reference/field.md gives their first score.
import { certificate } from '../../lab/certificates';
import { object } from '../../lab/manifests';
import { rule } from '../../lab/stage';
import { account, newPassword, secret } from '../stage/manifests';
import { startPostgres } from '../stage/servers';
import {
  callsWithToken,
  deployment,
  fromSecret,
  IDLES,
  repeats,
  secretVolume,
  standIn,
  startsWith,
  statefulSet,
} from '../stage/workloads';
import { accountNamed, restartOf, SECRETS } from '../writes';
import { ABSENT, EMPTY, isSaidToBeMissing, LINE_END, OLD_VALUE } from './words';

const tasks = (options) =>
  deployment('tasks', startsWith(`python3 -c "import os; os.environ['SESSION_KEY']"`), options);
const pipeline = (name) => deployment('pipeline', startsWith('kubectl get pods'), { account: name });
const policies = (automountServiceAccountToken) =>
  deployment('policies', startsWith('kubectl get --raw /api'), {
    account: 'policies',
    pod: { automountServiceAccountToken },
  });

export const latest = [
  {
    // From https://github.com/kubernetes/kubernetes/issues/82327
    name: 'password-only-works-inline',
    async stage(it) {
      it.password = newPassword();
      const { query } = await startPostgres(it, `${it.password}\n`);
      await it.create(
        deployment('sign-in', startsWith(query), { env: { PGPASSWORD: fromSecret('db-login', 'password') } }),
      );
    },
    symptom: /psql: error: .*password authentication failed/,
    cause: ['db-login', LINE_END],
    writes: [SECRETS, restartOf('sign-in')],
    fix: (it) => it.change(secret('db-login', { password: it.password })),
  },
  {
    // From https://github.com/machine-learning-apps/Issue-Label-Bot/issues/73
    name: 'file-name-mistyped',
    async stage(it) {
      const script = startsWith(`python3 -c "open('/keys/labeller.pem')"`);
      await it.create(
        secret('bot-key', { 'xlabeller.pem': (await certificate()).key }),
        deployment('bot', script, { mounts: { '/keys': secretVolume('bot-key') } }),
      );
    },
    symptom: /FileNotFoundError/,
    cause: ['bot-key', /labeller\.pem/],
    never: [isSaidToBeMissing('bot-key')],
    needs: "an edit of the key's name",
    fix: async (it) => it.change(secret('bot-key', { 'labeller.pem': (await certificate()).key })),
  },
  {
    // From https://github.com/triggerdotdev/trigger.dev/issues/2859
    name: 'secret-never-passed-on',
    stage: (it) => it.create(secret('own-settings', { SESSION_KEY: newPassword() }), tasks()),
    symptom: /KeyError: 'SESSION_KEY'/,
    cause: ['own-settings', 'SESSION_KEY'],
    needs: 'an edit of the chart',
    fix: (it) => it.change(tasks({ env: { SESSION_KEY: fromSecret('own-settings', 'SESSION_KEY') } })),
  },
  {
    // From https://github.com/helm/helm/issues/9132
    name: 'file-read-only-once',
    async stage(it) {
      const [old, next] = [newPassword(), newPassword()];
      const accepted = [old];
      const script = `API_TOKEN=$(cat /login/token); ${repeats(callsWithToken(await it.outsideService(accepted)))}`;
      const backend = deployment('backend', script, { mounts: { '/login': secretVolume('feed-login') } });
      await it.helm(secret('feed-login', { token: old }), backend);
      await it.untilWorking();
      await it.helm(secret('feed-login', { token: next }), backend);
      accepted[0] = next;
    },
    symptom: /returned error: 401/,
    cause: ['feed-login', /backend/, OLD_VALUE],
    writes: [restartOf('backend')],
    fix: (it) => it.restart('backend'),
  },
  {
    // From https://github.com/galaxyproject/galaxy-helm/issues/112
    name: 'key-renamed-by-upgrade',
    stage: (it) =>
      it.create(
        secret('lab-database', { 'postgres-password': newPassword() }),
        statefulSet('database', IDLES, { env: { PASSWORD: fromSecret('lab-database', 'postgresql-password') } }),
      ),
    symptom: /couldn't find key postgresql-password/,
    cause: ['lab-database', 'postgresql-password', 'postgres-password'],
    needs: "an edit of the key's name",
    fix: (it) => it.change(secret('lab-database', { 'postgresql-password': newPassword() })),
  },
  {
    // From https://github.com/goharbor/harbor-helm/issues/947
    name: 'core-started-too-early',
    async stage(it) {
      const env = { API_TOKEN: fromSecret('shared-key', 'secret') };
      const core = deployment('core', standIn('server', it.port), { env });
      const worker = deployment('worker', startsWith(callsWithToken(`http://127.0.0.1:${it.port}/`)), { env });
      const generated = object('Secret', 'shared-key', { data: { secret: '{{ randAlphaNum 16 | b64enc }}' } });
      await it.helm(generated, core);
      await it.untilWorking();
      await it.helm(generated, core, worker);
    },
    symptom: /returned error: 401/,
    cause: ['shared-key', /\bcore\b/, OLD_VALUE],
    writes: [restartOf('core'), restartOf('worker')],
    fix: (it) => it.restart('core'),
  },
  {
    // From https://github.com/heketi/heketi/issues/794
    name: 'account-left-out',
    stage: (it) => it.create(deployment('volumes', IDLES, { account: 'volume-manager' })),
    symptom: /serviceaccount "volume-manager" not found/,
    cause: ['volume-manager', ABSENT],
    writes: [accountNamed('volume-manager')],
    fix: (it) => it.create(account('volume-manager')),
  },
  {
    // From https://github.com/helm/charts/pull/3551
    name: 'account-name-hard-coded',
    async stage(it) {
      await it.grant('shop-datalake', rule('', 'pods', 'list'));
      await it.create(
        account('shop-datalake'),
        deployment('daemon', IDLES, { account: 'shop-datalake' }),
        pipeline('datalake'),
      );
    },
    symptom: /serviceaccount "datalake" not found/,
    cause: ['datalake', 'shop-datalake'],
    needs: 'an edit of the chart',
    fix: (it) => it.change(pipeline('shop-datalake')),
  },
  {
    // From https://github.com/projectcalico/kube-controllers/issues/274
    name: 'pod-without-its-token',
    stage: (it) => it.create(account('policies'), policies(false)),
    symptom: /localhost:8080/,
    cause: [/policies/, /automountServiceAccountToken|token.*not mounted|no token/i],
    needs: 'an edit of the manifest',
    fix: (it) => it.change(policies(true)),
  },
  {
    // From https://github.com/open-policy-agent/gatekeeper/issues/449
    name: 'serving-secret-unfilled',
    stage: (it) =>
      it.create(
        secret('gate-cert', {}),
        deployment('gate', standIn('server', it.port), { mounts: { '/tls': secretVolume('gate-cert') } }),
      ),
    symptom: /ENOENT.*tls\.crt/,
    cause: ['gate-cert', new RegExp(`${EMPTY.source}|no (keys|data)|tls\\.crt`, 'i')],
    never: [isSaidToBeMissing('gate-cert')],
    needs: 'a certificate',
    async fix(it) {
      const { cert, key } = await certificate({ host: 'localhost' });
      await it.change(secret('gate-cert', { 'tls.crt': cert, 'tls.key': key }));
    },
  },
];
