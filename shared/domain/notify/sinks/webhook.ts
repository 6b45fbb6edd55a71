import { createHmac } from 'node:crypto';
import { iso, SECOND } from '../../../util/time';
import { BadCredential, type SinkType, type StateEvent } from './sink-type';

const SECRET = /^(?:whsec_)?((?:[A-Za-z0-9+/]{4}){5,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)$/;

function keyOf(secret: string): Buffer {
  const base64 = SECRET.exec(secret)?.[1];
  if (!base64) throw new BadCredential();
  return Buffer.from(base64, 'base64');
}

/** Signed as Standard Webhooks says. Several secrets give several signatures, so that one can be replaced with no gap. */
export const webhook: SinkType<StateEvent> = {
  credential: 'a signing secret, such as the output of: echo whsec_$(openssl rand -base64 32)',
  spacingMs: 0,
  goneStatus: 410,
  request({ id, at, content: { type, ...data } }, { sink, credential, now, link }) {
    const body = { type, timestamp: iso(at), data: { ...data, url: link } };
    const timestamp = String(Math.floor(now / SECOND));
    const signed = `${id}.${timestamp}.${JSON.stringify(body)}`;
    const signatures = credential
      .split(/\s+/)
      .map((secret) => `v1,${createHmac('sha256', keyOf(secret)).update(signed).digest('base64')}`);
    return {
      url: sink.url ?? '',
      headers: { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': signatures.join(' ') },
      body,
    };
  },
};
