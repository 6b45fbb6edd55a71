import { repairNamed } from '../../engine/repairs/registry';
import { isKnownStep } from '../../engine/steps/step-kinds';
import { isAlertName } from '../alerts/alert';
import { INCIDENT_MIGRATIONS } from '../migrations/incidents';
import { collection } from '../store/collection';
import { LISTING_INDEX, listedAs } from '../timeline/listing';
import { isKnownTimeline } from '../timeline/timeline';
import { activityOf } from './activity';
import { dueOf, expiryOf } from './due';
import { type Incident, isListed } from './incident';
import { patchKeysOf, patchTalliesOf } from './patch';
import { repairTimeOf } from './repair-times';
import { withStatusBucket } from './status';

/** Format 1 kept alerts among the incidents, where they stay until the backfill has moved them. */
const isUnderstood = (incident: Incident): boolean =>
  (repairNamed(incident.repair) !== undefined || isAlertName(incident.repair)) &&
  isKnownTimeline(incident) &&
  [incident.plan, ...incident.runs.map((run) => run.plan)].every((plan) => plan?.steps.every(isKnownStep) ?? true);

const listed = listedAs<Incident>((incident) => (isListed(incident) ? incident : undefined));

export const incidents = collection<Incident>('incidents', {
  migrations: INCIDENT_MIGRATIONS,
  isUnderstood,
  beforeWrite: withStatusBucket,
  due: dueOf,
  expiresAt: expiryOf,
  tallies: (incident) => [...listed.tallies(incident, incident.id), ...patchTalliesOf(incident)],
  counterIncrements: (before, after) => [...activityOf(before, after), ...repairTimeOf(before, after)],
  index: {
    name: LISTING_INDEX,
    keysOf: (incident) => [...listed.index.keysOf(incident), ...patchKeysOf(incident)],
  },
});
