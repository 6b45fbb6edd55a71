import type { FactOf } from '../../findings/schema';
import { distinct, plain, some } from '../../util/text';
import { joined } from '../../util/words';
import {
  kindsInScripts,
  READ_VERBS,
  type ReadKind,
  type Rights,
  rightsSetUpFor,
  scriptsOfPod,
} from '../clues/api-calls';
import {
  isStillReported,
  NO_LONGER_REPORTED,
  PODS_ARE_GONE,
  reportersAccount,
  reportingPod,
  subjectOfAccount,
} from '../clues/reports';
import { deniedAmong, describeRef, type KubeReader, pathOf } from '../kube';
import type { Repair, Target } from '../repairs/repair';

const CODE = 'denied-without-detail';
const MAX_KINDS = 8;
const AUDIT_LOG =
  "The API server's audit log shows what was denied, and fleetmend can read it: docs/reference/clusters.md says how.";

const either = (verbs: string[], word: string): string =>
  verbs.length > 1 ? `${verbs.slice(0, -1).join(', ')} ${word} ${verbs.at(-1)}` : verbs.join();

/** Such as "It may get pods, but not list or watch them." */
async function describeAccess(kube: KubeReader, account: Target, kind: ReadKind): Promise<string> {
  const rights = READ_VERBS.map((verb) => ({ ...kind, verb, namespace: account.namespace }));
  const denied = (await deniedAmong(kube, rights, pathOf(account))).map(({ verb }) => verb);
  const allowed = READ_VERBS.filter((verb) => !denied.includes(verb));
  const name = [kind.resource, kind.apiGroup].filter(Boolean).join('.');
  if (allowed.length === 0) return `It may not ${either(denied, 'or')} ${name}.`;
  const may = `It may ${either(allowed, 'and')} ${name}`;
  if (denied.length > 0) return `${may}, but may not ${either(denied, 'or')} them.`;
  const isEverywhere = await kube.allows({ ...kind, verb: 'list' }, pathOf(account));
  return isEverywhere ? `${may}.` : `${may} in its own namespace, but may not list them across all namespaces.`;
}

function describeBindings(
  { bindings, dangling: [dangling], misplaced: [misplaced] }: Rights,
  { namespace, name }: Target,
): string {
  if (dangling)
    return `Its ${plain(describeRef(dangling.ref))} names ${plain(describeRef(dangling.role))}, which does not exist. Correct its roleRef, or create that role.`;
  if (misplaced)
    return `The ${plain(describeRef(misplaced.ref))} names ${name} in a namespace that has no such account. If it was meant for this one, set its subject's namespace to ${namespace}.`;
  if (bindings.length === 0)
    return 'No binding in its namespace or at cluster scope names it. Bind it to a role with what the client needs.';
  const roles = distinct(bindings.map(({ role }) => plain(describeRef(role))));
  return `Add what the client needs to the rules of ${some(roles)}.`;
}

export const bareDenial: Repair<FactOf<typeof CODE>, typeof CODE> = {
  name: 'bare-denial',
  facts: [CODE],
  codes: { [CODE]: 'A Kubernetes client is denied something, and does not say what.' },
  needs: [],

  claim: (_, origin) => reportersAccount(origin),

  async inspect(inspection) {
    const { target, evidence, kube, now } = inspection;
    const pod = await reportingPod(inspection);
    if (!pod) return PODS_ARE_GONE;
    if (!isStillReported(evidence, now)) return NO_LONGER_REPORTED;
    const rights = await rightsSetUpFor(kube, target.namespace, target.name);
    const inRoles = rights.kinds.map(({ apiGroup, resource }) => ({ apiGroup, resource }));
    const kinds = distinct([...kindsInScripts(await scriptsOfPod(kube, pod)), ...inRoles]).slice(0, MAX_KINDS);
    const access = await Promise.all(kinds.map((kind) => describeAccess(kube, target, kind)));
    return {
      ...{ verdict: 'diagnosis', code: CODE, mayClear: true },
      summary: joined(
        `A client that runs as ${describeRef(target)} is denied something by the API server, and does not say what.`,
        ...access,
      ),
      advice: joined(
        describeBindings(rights, target),
        `"kubectl auth can-i --list -n ${target.namespace} --as ${subjectOfAccount(target)}" shows all that it has.`,
        AUDIT_LOG,
      ),
    };
  },

  explain: () => ({ summary: 'A Kubernetes client was denied something, and does not say what.', advice: AUDIT_LOG }),
};
