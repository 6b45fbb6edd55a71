import type { RequestListener } from 'node:http';
import { METRICS_MEDIA_TYPE } from '../shared/util/metrics';

interface Probed {
  unready(): string | undefined;
  /** Lines that /readyz adds, which do not make it fail. */
  troubles?(): string[];
  metrics(): string;
}

/** Serves /healthz, /readyz and /metrics. */
export const probes =
  ({ unready, troubles, metrics }: Probed): RequestListener =>
  ({ url = '' }, response) => {
    const answer = (status: number, text: string): void =>
      void response.writeHead(status, { 'content-type': METRICS_MEDIA_TYPE }).end(text);
    const [path, why] = [url.split('?')[0], unready()];
    if (path === '/healthz') answer(200, 'ok\n');
    else if (path === '/readyz') answer(why ? 503 : 200, [why ?? 'ok', ...(troubles?.() ?? []), ''].join('\n'));
    else if (path === '/metrics') answer(200, metrics());
    else answer(404, 'This port serves /healthz, /readyz and /metrics.\n');
  };
