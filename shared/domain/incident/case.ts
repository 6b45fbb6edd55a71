import { rightsOf } from '../../engine/steps/plan';
import type { Case } from '../policy/match';
import type { Incident } from './incident';

/** An incident as policy saw it when it was last inspected. */
export const caseOf = (incident: Incident): Case => ({
  ...incident,
  rights: incident.plan ? rightsOf(incident.plan) : incident.grounds?.rights,
  namespaceLabels: incident.grounds?.namespaceLabels,
});
