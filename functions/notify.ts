import { alerts } from '../shared/domain/alerts/alert';
import { incidents } from '../shared/domain/incident/stored';
import { announce, CHANNELS } from '../shared/domain/notify/announce';
import type { NotifyPorts } from '../shared/domain/ports';
import { type QueueHandler, queueHandler } from './queue';

export const notify = (ports: NotifyPorts): QueueHandler =>
  queueHandler(ports, {
    [incidents.name]: announce,
    [alerts.name]: announce,
    ...Object.fromEntries(CHANNELS.flatMap(({ deliveries = {} }) => Object.entries(deliveries))),
  });
