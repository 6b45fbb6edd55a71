import type { FactOf } from '../../findings/schema';
import { distinct, plain, some } from '../../util/text';
import { SECOND } from '../../util/time';
import { joined, naming } from '../../util/words';
import { about, handToProducer, handToWebhook } from '../clues/causes';
import { lastWriteOf } from '../clues/ownership';
import { isStillReported } from '../clues/reports';
import { CONFIGURATION_KINDS, type Hook, hooksWhere, hostOf, type Server, serverOf } from '../clues/webhooks';
import { describeRef, unlessForbidden } from '../kube';
import {
  type Evidence,
  handedOn,
  healthy,
  type Inspection,
  type Outcome,
  quiet,
  REPORT_DELAY,
  type Repair,
} from '../repairs/repair';
import { servingOldCertificate } from '../restarts/outdated';
import { adviceOn, CODE_OF_PROBLEM, candidatesFor, flawOf } from './webhook-flaws';

const CODES = {
  'webhook-ca-mismatch': "A webhook's caBundle is empty, or its certificate is not from that bundle.",
  'webhook-certificate-expired': "A webhook's certificate has expired.",
  'webhook-name-mismatch': "A webhook's certificate is not for its Service.",
  'webhook-untrusted': "The API server does not trust a webhook's certificate, and no Secret shows why.",
};
type Code = keyof typeof CODES;

const REPEATED_AFTER = 20 * SECOND;

/** A scan reports only what it has read, and so does a forwarder that sees an empty caBundle. Neither saw a call fail. */
const isComplaint = ({ origin: { source, kind } }: Evidence): boolean =>
  source !== 'scan' && !(source === 'status' && CONFIGURATION_KINDS.some((each) => each === kind));

const distrust = (name: string, why: string): string =>
  `The API server does not trust the webhook ${name}, because ${why}.`;

/** All webhooks of one Service share its certificate. So they share an incident, which is that of the first with a flaw. */
async function inspectService(inspection: Inspection, hook: Hook, server: Server): Promise<Outcome<Code> | undefined> {
  const { target, evidence, kube, now } = inspection;
  const siblings = await hooksWhere(kube, (each) => hostOf(each) === hostOf(hook));
  const flaws = siblings.flatMap((each) => flawOf(each, server, evidence.some(isComplaint), now) ?? []);
  const [flaw] = flaws;
  if (!flaw) return undefined;
  const byProducer = flaw.served && flaw.problem === 'expired' && (await handToProducer(inspection, flaw.served.ref));
  if (byProducer) return byProducer;
  if (flaw.hook.name !== target.name) return handToWebhook(inspection, flaw.hook);
  const hooks = flaws.map((each) => each.hook);
  const others = distinct(hooks.map(({ name }) => plain(name))).slice(1);
  const namespaces = [hook.client.service?.namespace];
  return {
    verdict: 'diagnosis',
    code: CODE_OF_PROBLEM[flaw.problem],
    mayClear: true,
    summary: joined(
      naming(namespaces, distrust(target.name, flaw.why)),
      others.length > 0 && `The same Service is behind ${some(others)}, which it does not trust either.`,
    ),
    advice: naming(namespaces, adviceOn(flaw, hooks, server, now)),
  };
}

/** For a webhook in which live state shows no flaw. */
async function judgeComplaints(
  { evidence, kube, now }: Inspection,
  hook: Hook,
  server: Server | undefined,
): Promise<Outcome<Code>> {
  const complaints = evidence.filter(isComplaint);
  const mounted = candidatesFor(hook, server, complaints.length > 0);
  if (!isStillReported(complaints, now))
    return (mounted.length > 0 || complaints.length === 0 ? healthy : quiet)(
      'No certificate that its pods mount is at fault, and nothing complains.',
    );
  // One report may be an old one. Those that go on well after the Secret's last change are not.
  const writtenAt = Math.max(...mounted.map(({ secret }) => lastWriteOf(secret.metadata)));
  const goesOn = complaints.some(
    ({ firstSeen, lastSeen }) =>
      lastSeen > firstSeen + REPEATED_AFTER && lastSeen > Math.min(now, writtenAt + 2 * REPORT_DELAY) - REPORT_DELAY,
  );
  if (mounted.length > 0 && !goesOn)
    return healthy('The certificate that its pods mount is valid, and from its caBundle.');
  return {
    verdict: 'diagnosis',
    code: 'webhook-untrusted',
    mayClear: true,
    summary: distrust(hook.name, 'of the certificate that it serves'),
    restarts: await servingOldCertificate(kube, server?.workloads ?? [], mounted),
    advice:
      mounted.length > 0
        ? 'The one that its pods mount is in order, so they may be serving an earlier one. Restart them.'
        : `fleetmend cannot find that certificate in a Secret. Check its dates and names, and compare its CA with the caBundle of the ${plain(describeRef(hook.configuration))}.`,
  };
}

export const webhook: Repair<FactOf<'webhook-untrusted'>, Code> = {
  name: 'webhook',
  facts: ['webhook-untrusted'],
  codes: CODES,
  needs: [],

  // A webhook is an entry in a configuration, and no object of its own.
  claim: ({ name, host, isOneOfSeveral }) =>
    name
      ? { target: { kind: 'AdmissionWebhook', name, clusterScoped: true }, variant: isOneOfSeveral && host }
      : undefined,

  async inspect(inspection) {
    const { target, variant, evidence, kube } = inspection;
    const hooks = await hooksWhere(
      kube,
      (each) => each.name === target.name && hostOf(each) === (variant ?? hostOf(each)),
    );
    const flawed: [Hook, Outcome<Code>][] = [];
    let withoutFlaw: Outcome<Code> | undefined;
    for (const hook of hooks) {
      const server = await unlessForbidden(serverOf(kube, hook), undefined);
      const outcome = server && (await inspectService(inspection, hook, server));
      if (outcome) flawed.push([hook, outcome]);
      else withoutFlaw ??= await judgeComplaints(inspection, hook, server);
    }
    // Two releases of one chart have webhooks of one name. Each Service then has its own incident.
    if (flawed.length > 0 && new Set(hooks.map(hostOf)).size > 1) {
      const hosts = distinct(flawed.map(([hook]) => hostOf(hook)));
      const reports = hosts.flatMap((host) => {
        const own = evidence.filter(({ fact }) => fact.host === host);
        const fact = { kind: 'webhook-untrusted', name: target.name, host, isOneOfSeveral: true } as const;
        return about(target, fact, own.length > 0 ? own : evidence.filter((each) => !each.fact.host));
      });
      return handedOn('Several Services have a webhook of this name, and each has an incident of its own.', reports);
    }
    return flawed[0]?.[1] ?? withoutFlaw ?? healthy(`There is no webhook ${target.name}.`);
  },

  explain: ({ name }) => ({
    summary: `The API server does not trust the certificate of ${name ? `the webhook ${name}` : 'a webhook'}.`,
    advice:
      "Check that it has not expired, that it is for the webhook's Service, and that its CA is in the webhook's caBundle. After a renewal, restart the webhook's pods.",
  }),
};
