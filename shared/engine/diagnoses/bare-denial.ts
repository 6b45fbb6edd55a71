import type { FactOf } from '../../findings/schema';
import {
  isStillReported,
  NO_LONGER_REPORTED,
  PODS_ARE_GONE,
  reportersAccount,
  reportingPod,
  subjectOfAccount,
} from '../clues/reports';
import { describeRef } from '../kube';
import type { Repair } from '../repairs/repair';

const CODE = 'denied-without-detail';
const ADVICE =
  "Give fleetmend the API server's audit log, and it sees each denial whole and can repair it: docs/audit-log.md says how.";

export const bareDenial: Repair<FactOf<typeof CODE>, typeof CODE> = {
  name: 'bare-denial',
  facts: [CODE],
  codes: { [CODE]: 'A Kubernetes client is denied something, and does not say what.' },
  needs: [],

  claim: (_, origin) => reportersAccount(origin),

  async inspect(inspection) {
    const { target, evidence, now } = inspection;
    if (!(await reportingPod(inspection))) return PODS_ARE_GONE;
    if (!isStillReported(evidence, now)) return NO_LONGER_REPORTED;
    return {
      ...{ verdict: 'diagnosis', code: CODE, mayClear: true },
      summary: `A client that runs as ${describeRef(target)} is denied something by the API server, and does not say what.`,
      advice: `${ADVICE} Meanwhile, "kubectl auth can-i --list -n ${target.namespace} --as ${subjectOfAccount(target)}" shows what it has.`,
    };
  },

  explain: () => ({ summary: 'A Kubernetes client was denied something, and does not say what.', advice: ADVICE }),
};
