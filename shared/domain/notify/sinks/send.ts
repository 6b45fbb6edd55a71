import { messageOf, sentenceOf } from '../../../util/errors';
import { DeliveryError } from '../../errors';
import { linkTo } from '../../incident/link';
import { type Sink, variableOf } from '../../policy/sinks';
import type { SinkPorts, SinkRequest } from '../../ports';
import { alertmanager } from './alertmanager';
import { pagerduty } from './pagerduty';
import { BadCredential, type Message, type SinkType } from './sink-type';
import { teams } from './teams';
import { webhook } from './webhook';

const TYPES: Record<Sink['type'], SinkType<Message['content']>> = { webhook, pagerduty, alertmanager, teams };

export const typeOf = ({ type }: Pick<Sink, 'type'>): SinkType<Message['content']> => TYPES[type];

async function requestFor(ports: SinkPorts, sink: Sink, message: Message): Promise<SinkRequest> {
  const [type, variable] = [typeOf(sink), variableOf(sink)];
  const stored = await ports.sinkCredential(variable).catch((error) => {
    throw new DeliveryError('passing', `Its credential cannot be read. ${messageOf(error)}`);
  });
  const credential = stored?.trim() ?? '';
  const wrong = (what: string): DeliveryError =>
    new DeliveryError('setup', `${variable} ${what}. Set it to ${type.credential}.`);
  if (!credential && !type.isCredentialOptional) throw wrong('is not set for the back end');
  const { fingerprint } = message.content;
  const link = fingerprint === TEST ? ports.publicUrl : linkTo(ports.publicUrl, fingerprint);
  try {
    return type.request(message, { sink, credential, now: ports.now(), link });
  } catch (error) {
    throw error instanceof BadCredential ? wrong('does not have the right form') : error;
  }
}

/** What a test has for a fingerprint. */
export const TEST = 'test';

/** Only the status is told, because an answer's body may quote the credential. */
function errorOf(sink: Sink, status: number, wait: number | undefined): DeliveryError {
  const answered = `It answered ${status}.`;
  if (status === 429) return new DeliveryError('limited', `${answered} It asks fleetmend to slow down.`, wait);
  if (status >= 500 || status === 408) return new DeliveryError('passing', answered, wait);
  if (status < 400)
    return new DeliveryError('setup', `${answered} Redirects are not followed, so give the new address.`);
  if (status === typeOf(sink).goneStatus) return new DeliveryError('gone', `${answered} That ends its subscription.`);
  const advice =
    status === 413
      ? 'Raise its limit on the size of a body.'
      : `Check its address, and the credential in ${variableOf(sink)}.`;
  return new DeliveryError('setup', `${answered} ${advice}`, wait);
}

/** Tries once, and rejects with a `DeliveryError`. */
export async function send(ports: SinkPorts, sink: Sink, message: Message): Promise<void> {
  const request = await requestFor(ports, sink, message);
  const { status, retryAfterMs } = await ports.postToSink(request).catch((error) => {
    throw new DeliveryError('passing', `It cannot be reached: ${sentenceOf(error)}`);
  });
  if (status < 200 || status >= 300) throw errorOf(sink, status, retryAfterMs);
}
