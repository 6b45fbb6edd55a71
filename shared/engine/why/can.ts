import { plain, some } from '../../util/text';
import { describeBinding } from '../clues/bindings';
import { type AnyObject, referencesOf } from '../graph/references';
import { describeRef, describeScope, hasStatus, pathOf, type Right } from '../kube';
import { describeRight } from '../kube/describe-rights';
import type { WhyAnswer } from './answer';
import { traceCauses } from './causes';
import { refTo } from './find';
import type { Sources } from './logs';
import { bindingsOf } from './rights';
import type { Sighting } from './sightings';
import { linkTo, markBroken } from './tree';

/** Says why an account, or the account of a workload, may or may not do one thing. The API server has the last word. */
export async function whyCan({ reader, now }: Sources, object: AnyObject, right: Right): Promise<WhyAnswer> {
  const { kube } = reader;
  const isAccount = object.kind === 'ServiceAccount';
  const account = isAccount ? refTo(object) : referencesOf(object, kube.table).find(({ use }) => use === 'account')?.to;
  if (!account)
    throw new Error(`--can is for an account or a workload, and ${describeRef(refTo(object))} runs as none.`);
  if (right.namespace) reader.near.add(right.namespace);

  const [reviewed, live, bound] = await Promise.all([
    kube.allows(right, pathOf(account)).catch((error) => (hasStatus(error, 403) ? undefined : Promise.reject(error))),
    isAccount || kube.get(account).catch((error) => (hasStatus(error, 403) ? true : Promise.reject(error))),
    bindingsOf(kube, account, now, right),
  ]);
  if (reviewed === undefined && bound.giving.length === 0)
    throw new Error(
      `You may not ask what ${describeRef(account)} may do. That takes the role "edit" in its namespace, or the right to create subjectaccessreviews.`,
    );
  const isAllowed = Boolean(live) && reviewed !== false;
  const isForAll = right.resource === '*';
  const action = isForAll ? `${right.verb === '*' ? 'do' : right.verb} everything` : describeRight(right);
  const what = `${action}${right.nonResourceURL ? '' : ` ${describeScope(right.namespace)}`}`;
  const state = live ? `${isAllowed ? 'may' : 'may not'} ${what}` : 'does not exist';
  const link = linkTo(account, { via: isAccount ? undefined : 'its account', state, children: bound.links });
  const tree = isAccount ? link : linkTo(refTo(object), { children: [link] });
  const summary = `${describeRef(account)} ${state}.`;
  if (isAllowed) {
    const through =
      bound.giving.length > 0
        ? `It has that right through ${some(bound.giving.map(describeBinding))}.`
        : 'No binding that could be read gives that right, so another binding or another authoriser does.';
    const answer = { summary: `${summary} ${through}`, tree, causes: [], seen: [], unread: reader.unread() };
    return { verdict: 'healthy', isAllowed, ...answer };
  }

  const { namespace, name } = account;
  const sighting: Sighting = {
    fact: live
      ? { kind: 'rbac-denied', serviceAccount: pathOf(account), ...right }
      : { kind: 'serviceaccount-missing', namespace, name },
    origin: { source: 'scan', ...refTo(object) },
    ...{ firstSeen: now, lastSeen: now },
    where: live ? 'The API server says so.' : `${plain(describeRef(refTo(object)))} names it.`,
  };
  // Lacking a wildcard is no fault, and has no fix.
  const traced = await traceCauses(isForAll && live ? [] : [sighting], { reader, now, failingPods: [] });
  markBroken(tree, account, []);
  const causes = traced.map(({ cause }) => cause);
  return { verdict: 'credential', isAllowed, summary, tree, causes, seen: [], unread: reader.unread() };
}
