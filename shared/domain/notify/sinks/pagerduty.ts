import { cut } from '../../../util/text';
import { iso } from '../../../util/time';
import { BadCredential, type Page, type SinkType } from './sink-type';

const SUMMARY_LIMIT = 1024;

/** Events API v2, which takes about 120 calls a minute for one key. */
export const pagerduty: SinkType<Page> = {
  credential: 'the integration key of an Events API v2 integration',
  spacingMs: 550,
  paging: { states: ['failed', 'needs-human'] },
  request({ at, content: page }, { sink, credential, link }) {
    if (!/^[\w-]+$/.test(credential)) throw new BadCredential();
    const { action, key, title, summary, reason, advice, clusters, command } = page;
    const details = action === 'trigger' && {
      client: 'fleetmend',
      client_url: link,
      links: link ? [{ href: link, text: 'Open in the console' }] : undefined,
      payload: {
        summary: cut(`${title}. ${summary}`, SUMMARY_LIMIT),
        source: cut(clusters, 255),
        severity: page.severity,
        timestamp: iso(at),
        group: page.namespace,
        class: page.repair,
        custom_details: { summary, reason, advice, clusters, command },
      },
    };
    const url = new URL(sink.url ?? 'https://events.pagerduty.com');
    if (url.pathname === '/') url.pathname = '/v2/enqueue';
    return { url: url.href, body: { routing_key: credential, event_action: action, dedup_key: key, ...details } };
  },
};
