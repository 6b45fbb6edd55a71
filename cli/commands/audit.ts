import type { Command } from 'commander';
import type { AuditEntry } from '../../shared/domain/timeline/audit';
import { collect } from '../../shared/engine/kube';
import { type ClientOptions, clientOf, remote } from '../client';
import { print, table } from '../output';

const HEADINGS = ['AT', 'BY', 'ACTION', 'CLUSTER', 'INCIDENT', 'PLAN', 'DETAIL', 'REASON'];

function cellsOf({ at, by, action, cluster, incident, planHash, detail, reason }: AuditEntry): (string | undefined)[] {
  return [at, by, action, cluster, incident, planHash, detail?.slice(0, 160), reason];
}

async function list(options: ClientOptions & { since?: string; cluster?: string; incident?: string }): Promise<void> {
  const { since, cluster, incident } = options;
  const entries = clientOf(options).each<AuditEntry>('/v1/audit', { since, cluster, incident });
  if (options.json) for await (const entry of entries) print(JSON.stringify(entry));
  else print(table(HEADINGS, (await collect(entries)).map(cellsOf)));
}

export function addAuditCommand(root: Command): void {
  remote(root, 'audit', 'list decisions and writes, oldest first; --json exports one entry a line')
    .option('--since <time>', 'from this date or time, in ISO 8601')
    .option('--cluster <name>', 'only in this cluster')
    .option('--incident <id>', 'only of this incident')
    .action(list);
}
