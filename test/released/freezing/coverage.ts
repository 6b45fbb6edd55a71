import { PULL_REQUEST_STATES } from '../../../shared/domain/incident/incident';
import { incidents } from '../../../shared/domain/incident/stored';
import { STATES } from '../../../shared/domain/timeline/timeline';
import { collect } from '../../../shared/engine/kube';
import { RESULTS } from '../../../shared/engine/protocol/messages';
import { collectionNames, optionalFieldsOf } from '../source';

const PARTS_FOLDER = 'shared/domain/incident/parts';
const INCIDENT = 'shared/domain/incident/incident.ts';

/** The interfaces that an incident is made of: their file, their name, and where an incident holds them. */
const PARTS = [
  [INCIDENT, 'Incident', (incident) => incident],
  ['shared/domain/timeline/timeline.ts', 'Timeline', (incident) => incident],
  ['shared/domain/timeline/timeline.ts', 'Change', ({ history }) => history],
  [`${PARTS_FOLDER}/consent.ts`, 'Granted', ({ consent }) => consent],
  [`${PARTS_FOLDER}/hold.ts`, 'Hold', ({ hold }) => hold],
  [`${PARTS_FOLDER}/schedule.ts`, 'Schedule', ({ schedule }) => schedule],
  [INCIDENT, 'PullRequestLink', ({ pullRequest }) => pullRequest],
  ['shared/domain/incident/patch.ts', 'Patch', ({ patch }) => patch],
  [`${PARTS_FOLDER}/hold.ts`, 'Rejection', ({ hold }) => hold.rejections],
  ['shared/engine/steps/run.ts', 'Run', ({ runs }) => runs],
];

/** Throws if the product can store or send something of which the snapshot has no example. */
export async function checkCoverage({ ports, rows, answers, exchanges }) {
  const missing = [];
  const need = (what, wanted, found) =>
    missing.push(...wanted.filter((each) => !found.includes(each)).map((each) => `${what} ${each}`));
  const all = await collect(incidents.all(ports));
  const valuesOf = (items, field) => items.map((item) => item?.[field]);

  need('the collection', collectionNames(), valuesOf(rows, 'collection'));
  need('an incident that is', STATES, valuesOf(all, 'state'));
  need('a pull request that is', PULL_REQUEST_STATES, valuesOf(valuesOf(all, 'pullRequest'), 'state'));
  need(
    'a rollout that is',
    ['soaking', 'canary', 'done', 'halted'],
    valuesOf(answers['/v1/rollouts?limit=200'].items, 'phase'),
  );
  need('a patch that was', ['deleted', 'changed'], valuesOf(answers['/v1/patches?limit=200'].items, 'drift'));
  const answered = exchanges.filter(({ message }) => message.type === 'answer');
  need("an agent's answer to", Object.keys(RESULTS), valuesOf(answered, 'op'));
  for (const [file, name, partsOf] of PARTS) {
    const fields = all
      .flatMap((incident) => partsOf(incident) ?? [])
      .flatMap((part) => Object.keys(part).filter((field) => part[field]));
    const named = (field) => `${name}.${field}`;
    need('the field', optionalFieldsOf(file, name).map(named), fields.map(named));
  }
  if (missing.length > 0) throw new Error(`Nothing was frozen, because there is no example of:\n${missing.join('\n')}`);
}
