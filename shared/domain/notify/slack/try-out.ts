import { clear } from '../../alerts/raise';
import { DeliveryError } from '../../errors';
import type { SlackPorts } from '../../ports';
import { textMessage } from './blocks';
import { alertOf, membersOf, queueForSlack, threadId, threads } from './threads';

export async function testChannel(ports: SlackPorts, channel: string): Promise<void> {
  const { chat } = await ports.slack();
  if (!chat) throw new DeliveryError('setup', 'No Slack bot token is set.');
  await chat.post(channel, textMessage('This is a test from fleetmend. Its alerts for this channel will appear here.'));
}

/** Sends again what a wrong token or channel held back, to wherever policy routes it now. */
export async function retryHeldBack(ports: SlackPorts): Promise<void> {
  for await (const thread of threads.all(ports)) {
    const { fingerprint, channel, failures } = thread;
    if (failures === 0) continue;
    for (const incident of await membersOf(ports, thread))
      await queueForSlack(ports, incident, incident.history.slice(-1));
    await clear(ports, alertOf(channel), 'A test message got through.');
    await threads.amend(ports, threadId(fingerprint, channel), () => ({
      dueAt: ports.now(),
      notBefore: 0,
      failures: 1,
    }));
  }
}
