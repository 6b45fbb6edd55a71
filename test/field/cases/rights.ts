import { binding, object } from '../../lab/manifests';
import { rule } from '../../lab/stage';
import { account, configMap } from '../stage/manifests';
import { ACCOUNT_FILES, callsApi, deployment, IDLES, repeats, startsWith } from '../stage/workloads';
import { GRANT, restartOf } from '../writes';
import { OTHER_NAMESPACE } from './words';

const READS = rule('', 'configmaps', 'get list');
const role = (name) => object('Role', name, { rules: [READS] });
const readsSettings = callsApi('/api/v1/namespaces/$NAMESPACE/configmaps/settings');

const LISTS_WITH_PYTHON = `python3 -c "
import os, ssl, sys, urllib.request as web
url = 'https://%s/api/v1/namespaces/%s/configmaps' % (os.environ['KUBERNETES_SERVICE_HOST'], os.environ['NAMESPACE'])
headers = {'Authorization': 'Bearer ' + open('${ACCOUNT_FILES}/token').read()}
try: web.urlopen(web.Request(url, headers=headers), context=ssl.create_default_context(cafile='${ACCOUNT_FILES}/ca.crt'))
except Exception as error: sys.exit(str(error))"`;

/** The workload "web" may not read its ConfigMap. */
const denied = (name, script, options = {}) => ({
  name,
  stage: (it) =>
    it.create(account('web'), configMap('settings'), deployment('web', script, { account: 'web', ...options })),
  symptom: /"settings\\?" is forbidden/,
  cause: ['web', /configmaps/i],
  writes: [GRANT, restartOf('web')],
  fix: (it) => it.grant('web', READS),
});

const engine = (accountName) => deployment('engine', startsWith(readsSettings), { account: accountName });

export const rights = [
  denied('init-container-denied', IDLES, { init: 'kubectl get configmap settings' }),
  denied('denial-in-last-words', startsWith('kubectl get configmap settings 2>/dev/termination-log')),
  denied('running-pod-denied', repeats('kubectl get configmap settings >/dev/null', 30)),
  {
    name: 'bare-403',
    async stage(it) {
      await it.grant('exporter', rule('', 'configmaps', 'get'));
      await it.create(
        account('exporter'),
        deployment('metrics', repeats(LISTS_WITH_PYTHON, 30), { account: 'exporter' }),
      );
    },
    symptom: /HTTP Error 403: Forbidden/,
    cause: ['exporter', /configmaps/i, /\blist\b/],
    writes: [GRANT],
    needs: 'the knowledge of which call the program makes',
    fix: (it) => it.grant('exporter', READS),
  },
  {
    ...denied('subject-in-wrong-namespace', repeats(readsSettings)),
    stage: (it) =>
      it.create(
        ...[account('web'), configMap('settings'), role('reader')],
        binding(`${it.namespace}/web-reads`, 'reader', 'staging/web'),
        deployment('web', repeats(readsSettings), { account: 'web' }),
      ),
    cause: ['web-reads', 'web', 'staging'],
    fix: (it) => it.change(binding(`${it.namespace}/web-reads`, 'reader', `${it.namespace}/web`)),
  },
  {
    ...denied('role-in-wrong-namespace', repeats(readsSettings)),
    async stage(it) {
      await it.createElsewhere(role('settings-reader'));
      await it.create(
        ...[account('web'), configMap('settings')],
        binding(`${it.namespace}/web-reads`, 'settings-reader', `${it.namespace}/web`),
        deployment('web', repeats(readsSettings), { account: 'web' }),
      );
    },
    cause: ['web-reads', 'settings-reader', OTHER_NAMESPACE],
    fix: (it) => it.create(role('settings-reader')),
  },
  {
    name: 'account-under-another-name',
    stage: (it) =>
      it.helm(
        ...[account('gse-manager'), configMap('settings'), role('manager')],
        binding(`${it.namespace}/manager`, 'manager', `${it.namespace}/gse-manager`),
        engine('grid-engine-manager'),
      ),
    symptom: /serviceaccount "grid-engine-manager" not found/,
    cause: ['gse-manager', /serviceAccountName/],
    needs: 'an edit of the chart',
    fix: (it) => it.change(engine('gse-manager')),
  },
];
