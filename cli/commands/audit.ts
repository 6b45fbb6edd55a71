import type { Command } from 'commander';
import type { AuditEntry } from '../../shared/domain/timeline/audit';
import { collect } from '../../shared/engine/kube';
import { type ClientOptions, clientOf, remote } from '../client';
import { print, table } from '../output';

export function addAuditCommand(root: Command): void {
  remote(root, 'audit', 'list decisions and writes, oldest first; --json exports one entry a line')
    .option('--since <time>', 'from this date or time, in ISO 8601')
    .option('--cluster <name>', 'only in this cluster')
    .option('--incident <id>', 'only of this incident')
    .action(
      async ({
        since,
        cluster,
        incident,
        ...options
      }: ClientOptions & { since?: string; cluster?: string; incident?: string }) => {
        const entries = clientOf(options).each<AuditEntry>('/v1/audit', { since, cluster, incident });
        if (options.json) for await (const entry of entries) print(JSON.stringify(entry));
        else {
          const rows = (await collect(entries)).map((each) => [
            each.at,
            each.by,
            each.action,
            each.cluster,
            each.incident,
            each.planHash,
            each.detail?.slice(0, 160),
            each.reason,
          ]);
          print(table(['AT', 'BY', 'ACTION', 'CLUSTER', 'INCIDENT', 'PLAN', 'DETAIL', 'REASON'], rows));
        }
      },
    );
}
