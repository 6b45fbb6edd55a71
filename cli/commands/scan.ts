import { type Command, InvalidArgumentError, Option } from 'commander';
import { SEVERITIES } from '../../shared/engine/scan/world';
import { FIELD_FORMS } from '../../shared/findings/names';
import type { ScanFlags } from '../scan/run';
import { kindsOption, repeated } from './options';

const EXAMPLES = `
Examples:
  fleetmend scan                                        the current cluster
  fleetmend scan .                                      a repository, with its overlays and charts
  fleetmend scan ./chart --values prod.yaml             a chart
  fleetmend scan . --base main                          what would this branch break?
  fleetmend scan . --fix --dry-run                      the edits that would fix what it finds
  helm template shop ./chart | fleetmend scan - --live  will it deploy here?

Exit codes: 0 nothing at or above --fail-on, 1 something is, 2 bad input, or something that cannot be read or rendered.`;

function minorVersion(text: string): number {
  const minor = /^v?1\.([1-9]\d?)(?:\.\d+\S*)?$/.exec(text)?.[1];
  if (!minor) throw new InvalidArgumentError('It must be a version of Kubernetes, such as 1.30.');
  return Number(minor);
}

export function namespace(text: string): string {
  if (!FIELD_FORMS.namespace.test(text)) throw new InvalidArgumentError('It must name one namespace.');
  return text;
}

export function addScanCommand(root: Command): void {
  root
    .command('scan [paths...]')
    .description(
      'find these faults beforehand, in a repository or manifests ("-" is standard input) or else in a cluster; without --fix it only reads',
    )
    .option('--live', 'ask the cluster what the manifests leave open, and what their deploy would take away')
    .option('--base <revision>', 'report only what has changed since this Git revision, and what that takes away')
    .option('--fix', 'edit the files, wherever a render proves the edit')
    .option(
      '--everywhere',
      'with --fix, correct a shared name for other overlays too, though it cannot be checked there',
    )
    .option('--dry-run', 'with --fix, print the diff and write nothing')
    .option('--kubeconfig <file>', 'instead of KUBECONFIG or ~/.kube/config')
    .option('--context <name>', 'instead of the current context (may be repeated)', repeated)
    .addOption(new Option('--all-contexts', 'every context of the kubeconfig').conflicts('context'))
    .option(
      '-n, --namespace <name>',
      'scan only this one; with manifests, where those that state none will go',
      namespace,
    )
    .option('--release <name>', 'the Helm release that the chart or the manifests are for')
    .option(
      '-f, --values <file>',
      'values for the charts that nothing in the repository deploys (may be repeated)',
      repeated,
    )
    .option('--set <key=value>', 'one value for those charts, as Helm takes it (may be repeated)', repeated)
    .option('--download', 'let kustomize and Helm download remote bases, charts and dependencies')
    .option('--no-render', 'check the files as they are written, and run neither kustomize nor Helm')
    .option('--upgrade-to <version>', 'also name what will break on that version of Kubernetes', minorVersion)
    .addOption(
      new Option('--format <format>', 'of the report').choices(['text', 'json', 'sarif', 'markdown']).default('text'),
    )
    .addOption(new Option('--json', 'the same as --format json').implies({ format: 'json' }))
    .addOption(
      new Option('--fail-on <severity>', 'the mildest problem that fails it').choices(SEVERITIES).default('error'),
    )
    .option('--baseline <file>', 'an earlier JSON report, whose problems are left out')
    .addOption(kindsOption())
    .addHelpText('after', EXAMPLES)
    .action(async (paths: string[], flags: ScanFlags) => (await import('../scan/run')).runScan(paths, flags));
}
