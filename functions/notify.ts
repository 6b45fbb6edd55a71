import { incidents } from '../shared/domain/incidents/incident';
import { announce } from '../shared/domain/notify/announce';
import { deliver } from '../shared/domain/notify/slack/deliver';
import { threads } from '../shared/domain/notify/slack/threads';
import type { SlackPorts } from '../shared/domain/ports';
import { type QueueHandler, queueHandler } from './queue';

export const notify = (ports: SlackPorts): QueueHandler =>
  queueHandler(
    ports,
    new Map([
      [incidents.name, (id: string) => announce(ports, id)],
      [threads.name, (id) => deliver(ports, id)],
    ]),
  );
