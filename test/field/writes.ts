import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '../lab/processes';

const POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    {
      level: 'Request',
      userGroups: ['system:serviceaccounts:fleetmend'],
      verbs: ['create', 'update', 'patch', 'delete', 'deletecollection'],
    },
  ],
};

/** fleetmend tells of a diagnosis, a repair and an undo in Events. Any other Event counts as a write. */
const isOwnEvent = ({ kind, type, reason, source }) =>
  kind === 'Event' &&
  type === 'Normal' &&
  source?.component === 'fleetmend' &&
  ['Diagnosed', 'Repaired', 'RepairUndone'].includes(reason);

function changesSomething({ verb, objectRef, requestURI, requestObject: body, responseStatus }) {
  const isRehearsal = requestURI.includes('dryRun=') || body?.dryRun || body?.deleteOptions?.dryRun;
  const isQuestion = objectRef.resource.endsWith('reviews') || objectRef.subresource === 'token';
  const isOwn = objectRef.namespace === 'fleetmend' || (verb === 'create' && isOwnEvent(body ?? {}));
  return responseStatus.code < 300 && !isRehearsal && !isQuestion && !isOwn;
}

/** What fleetmend has written, from the API server's audit log. Only the scorecard reads that log. */
export function auditOfWrites() {
  const [policy, log] = ['policy.json', 'audit.log'].map((name) => join(scratchFolder(), name));
  writeFileSync(policy, JSON.stringify(POLICY));
  function writesIn(namespaces) {
    const entries = readFileSync(log, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
    const isHere = ({ objectRef, requestObject }) =>
      namespaces.includes(objectRef.namespace ?? requestObject?.subjects?.[0].namespace);
    return entries
      .filter((entry) => isHere(entry) && changesSomething(entry))
      .map(({ verb, objectRef: { resource, name, subresource } }) => `${subresource ?? verb} ${resource}/${name}`);
  }
  return { flags: [`--audit-policy-file=${policy}`, `--audit-log-path=${log}`], writesIn };
}

// The writes that a case may list as needed.
export const GRANT = / (cluster)?role(binding)?s\//;
/** Any Secret of the case, because a change comes with a backup. */
export const SECRETS = / secrets\//;
export const accountNamed = (name) => new RegExp(` serviceaccounts/${name}$`);
export const restartOf = (name) => new RegExp(`^eviction pods/${name}-`);
