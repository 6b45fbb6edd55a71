import { createReadStream } from 'node:fs';
import type { Command } from 'commander';
import { cannotRead, encodingOf } from '../../shared/adapters/text-file';
import { yamlOf } from '../../shared/engine/fix-yaml';
import { explainFact } from '../../shared/engine/repairs/registry';
import { scanWithAuditEntries } from '../../shared/findings/audit-log';
import type { Recognised } from '../../shared/findings/recognise';
import { Blocks } from '../../shared/findings/scanner';
import type { Fact } from '../../shared/findings/schema';
import { counted } from '../../shared/util/text';
import { indent, show } from '../output';

/** Distinct faults that are kept, which is what bounds memory. */
const MAX_FAULTS = 5000;
const NOT_RECOGNISED =
  'fleetmend did not recognise any of this text. That does not mean that all is well: it knows only some wordings of Secret, ServiceAccount and RBAC faults.';

type Explained = Fact & {
  count: number;
  phrase: string;
  summary?: string;
  advice?: string;
  risks?: string[];
  fix?: { note: string; yaml: string };
};

async function* decoded(bytes: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let head = Buffer.alloc(0);
  for await (const chunk of bytes) {
    if (decoder) yield decoder.decode(chunk, { stream: true });
    else {
      head = Buffer.concat([head, chunk]);
      if (head.length < 2) continue;
      if (head[0] === 0x1f && head[1] === 0x8b) throw new Error('it is compressed; pipe it through zcat');
      decoder = new TextDecoder(encodingOf(head));
      yield decoder.decode(head, { stream: true });
    }
  }
}

function explained({ fact, phrase, count }: Recognised & { count: number }): Explained {
  const { summary, advice, risks, fix } = explainFact(fact) ?? {};
  return { ...fact, count, phrase, summary, advice, risks, fix: fix && { note: fix.note, yaml: yamlOf(fix) } };
}

export async function explain(
  bytes: AsyncIterable<Buffer>,
): Promise<{ findings: Explained[]; omitted?: number; note?: string }> {
  const faults = new Map<string, Recognised & { count: number }>();
  let omitted = 0;
  let isEmpty = true;
  const blocks = new Blocks((block) => {
    isEmpty &&= block.trim() === '';
    for (const found of scanWithAuditEntries(block)) {
      const key = JSON.stringify(
        found.fact,
        Object.keys({ ...found.fact, ...('owner' in found.fact && found.fact.owner) }).sort(),
      );
      const known = faults.get(key);
      if (known) known.count++;
      else if (faults.size < MAX_FAULTS) faults.set(key, { ...found, count: 1 });
      else omitted++;
    }
  });
  for await (const text of decoded(bytes)) blocks.write(text);
  blocks.end();
  const note = isEmpty ? 'There was no text to read.' : faults.size === 0 ? NOT_RECOGNISED : undefined;
  return { findings: [...faults.values()].map(explained), omitted: omitted || undefined, note };
}

function describe({ count, phrase, summary, advice, risks = [], fix }: Explained): string {
  const lines = [
    `Seen ${counted(count, 'time')}: ${phrase}`,
    advice,
    ...risks.map((risk) => `Risk: ${risk}`),
    fix && `${fix.note}\n\n${indent(fix.yaml)}`,
  ];
  return `${summary}\n${indent(lines.filter(Boolean).join('\n'))}`;
}

export function addExplainCommand(root: Command): void {
  root
    .command('explain [file]')
    .description('diagnose logs, kubectl output or an audit log, from a file or standard input, with no cluster')
    .option('--json', 'print JSON, for scripts')
    .action(async (file: string | undefined, options: { json?: boolean }, command: Command) => {
      const isPiped = !file || file === '-';
      if (!file && process.stdin.isTTY)
        command.error('Name a file, or pipe text in: kubectl logs POD | fleetmend explain');
      const result = await explain(isPiped ? process.stdin : createReadStream(file)).catch((error) => {
        throw cannotRead(error, isPiped ? 'standard input' : file);
      });
      show(options, result, ({ findings, omitted, note }) => {
        const more = omitted
          ? [`${counted(omitted, 'sighting')} of further faults left out: the limit is ${MAX_FAULTS} distinct ones.`]
          : [];
        return note ?? [...findings.map(describe), ...more].join('\n\n');
      });
    });
}
