import type { Command } from 'commander';
import type { AuditEntry } from '../../shared/domain/timeline/audit';
import { collect } from '../../shared/engine/kube';
import { type ClientOptions, clientOf, remote } from '../client';
import { targetOf } from '../incident-note';
import { print, table } from '../output';

const HEADINGS = ['AT', 'BY', 'ACTION', 'CLUSTER', 'FAULT', 'INCIDENT', 'PLAN', 'DETAIL', 'REASON'];

function cellsOf({
  at,
  by,
  action,
  cluster,
  fault,
  incident,
  planHash,
  detail,
  reason,
}: AuditEntry): (string | undefined)[] {
  return [at, by, action, cluster, fault && targetOf(fault), incident, planHash, detail?.slice(0, 160), reason];
}

async function list(
  options: ClientOptions & { since?: string; cluster?: string; fault?: string; incident?: string },
): Promise<void> {
  const { since, cluster, fault, incident } = options;
  const entries = clientOf(options).each<AuditEntry>('/v1/audit', { since, cluster, fault, incident });
  if (options.json) for await (const entry of entries) print(JSON.stringify(entry));
  else print(table(HEADINGS, (await collect(entries)).map(cellsOf)));
}

export function addAuditCommand(root: Command): void {
  remote(root, 'audit', 'list decisions and writes, oldest first; --json exports one entry a line')
    .option('--since <time>', 'from this date or time, in ISO 8601')
    .option('--cluster <name>', 'only in this cluster')
    .option('--fault <name>', "only of this fault: its object's name, namespace/name, or its fingerprint")
    .option('--incident <id>', 'only of this incident')
    .action(list);
}
