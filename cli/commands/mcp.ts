import type { Command } from 'commander';
import { dataDirOption } from '../data-folder';
import type { ServerOptions } from '../mcp/tools';
import { kindsOption } from './options';

export function addMcpCommand(root: Command): void {
  root
    .command('mcp')
    .description('let an assistant ask why, used-by, credentials and scan, and read incidents; it only reads')
    .option('--kubeconfig <file>', 'instead of KUBECONFIG or ~/.kube/config')
    .option('--context <name>', 'the only context that the assistant may ask about')
    .addOption(kindsOption())
    .addOption(dataDirOption())
    .addHelpText(
      'after',
      '\nIt is a Model Context Protocol server on standard input and output. Your assistant starts it.',
    )
    .action(async (options: ServerOptions) => (await import('../mcp/server')).serveMcp(options));
}
