import { DAY, iso, MINUTE, SECOND } from '../../../util/time';
import { BadCredential, type Page, type SinkType } from './sink-type';

/** Alertmanager keeps an alert firing if its end is still ahead by Alertmanager's own clock. */
const CLOCK_SKEW = 5 * SECOND;

function authorizationOf(credential: string): Record<string, string> {
  if (credential.includes(':')) return { authorization: `Basic ${Buffer.from(credential).toString('base64')}` };
  if (!/^[!-~]*$/.test(credential)) throw new BadCredential();
  return credential ? { authorization: `Bearer ${credential}` } : {};
}

export const alertmanager: SinkType<Page> = {
  credential: 'a bearer token, or user:password',
  isCredentialOptional: true,
  spacingMs: 0,
  // It forgets its alerts when it restarts.
  paging: { states: ['failed', 'needs-human'], repeatMs: 4 * MINUTE },
  request({ content: page }, { sink, credential, now, link }) {
    const { action, fingerprint, repair, namespace, title, summary, reason, advice, clusters, command } = page;
    // Far ahead, so that a back end which is down resolves nothing.
    const endsAt = action === 'trigger' ? now + DAY : now - CLOCK_SKEW;
    const alert = {
      // The labels are the alert's identity, so nothing that changes while it fires is among them.
      labels: {
        alertname: 'FleetmendFault',
        sink: page.sharedName ?? sink.name,
        ...{ fingerprint, repair, namespace, severity: page.severity },
      },
      annotations: { summary: `${title}. ${summary}`, description: reason, advice, clusters, command },
      startsAt: iso(Math.min(page.since, endsAt)),
      endsAt: iso(endsAt),
      generatorURL: link,
    };
    const url = (sink.url ?? '').replace(/(?:\/api\/v2\/alerts)?\/*$/, '/api/v2/alerts');
    return { url, headers: authorizationOf(credential), body: [alert] };
  },
};
