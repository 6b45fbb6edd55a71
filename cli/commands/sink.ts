import type { Command } from 'commander';
import type { SinkView } from '../../functions/routes/sinks';
import { type ClientOptions, clientOf, remote } from '../client';
import { age, type Lines, paragraphs, show, table } from '../output';

function stateOf({ heldSince, problem, delivered }: SinkView): string {
  if (heldSince) return `held for ${age(heldSince)}`;
  if (problem) return 'failing';
  return delivered > 0 ? 'ok' : 'nothing sent yet';
}

function describeSinks(sinks: SinkView[]): Lines {
  if (sinks.length === 0) return 'The policy has no sinks.';
  const rows = sinks.map((sink) => {
    const { name, type, pending, delivered, dropped, variable } = sink;
    return [name, type, stateOf(sink), pending, delivered, dropped, variable];
  });
  return paragraphs([
    table(['NAME', 'TYPE', 'STATE', 'PENDING', 'DELIVERED', 'DROPPED', 'CREDENTIAL IN'], rows),
    ...sinks.flatMap(({ name, problem }) => (problem ? `${name}: ${problem}` : [])),
  ]);
}

export function addSinkCommands(root: Command): void {
  const sink = root.command('sink').description("look at and try the policy's webhooks and pagers");
  remote(sink, 'list', 'list the sinks, with what each has been sent').action(async (options: ClientOptions) =>
    show(options, await clientOf(options).list<SinkView>('/v1/sinks'), describeSinks),
  );
  remote(sink, 'test <name>', 'send a test to one sink; a page is resolved again at once').action(
    async (name: string, options: ClientOptions) => {
      const sent = await clientOf(options).post(`/v1/sinks/${encodeURIComponent(name)}/test`);
      show(options, sent, () => `The sink ${name} took the test.`);
    },
  );
}
