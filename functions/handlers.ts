import type { ApiPorts, NotifyPorts, Worker } from '../shared/domain/ports';
import { agent } from './agent';
import { api } from './api';
import type { HttpHandler } from './http';
import { ingest } from './ingest';
import { notify } from './notify';
import type { QueueHandler } from './queue';
import { remediate } from './remediate';
import { slack } from './slack';
import { type SweepHandler, sweep } from './sweep';

export type Handlers = Record<'ingest' | 'agent' | 'api' | 'slack', HttpHandler> &
  Record<Worker, QueueHandler> & { sweep: SweepHandler };

/** All but `audit`, which only AWS calls, in one process. Each Lambda bundle calls just its own factory, so that it carries just its own code. */
export const createHandlers = (ports: ApiPorts & NotifyPorts): Handlers => ({
  ingest: ingest(ports),
  agent: agent(ports),
  remediate: remediate(ports),
  recheck: remediate(ports),
  notify: notify(ports),
  api: api(ports),
  slack: slack(ports),
  sweep: sweep(ports),
});
