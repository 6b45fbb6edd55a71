import { Argument, type Command } from 'commander';

/** Each asks the program itself, so it stays right after an upgrade. With no answer, the shell offers files. */
const SCRIPTS: Record<string, string> = {
  bash: `_fleetmend() { COMPREPLY=($(fleetmend __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)); }
complete -o default -F _fleetmend fleetmend`,
  zsh: `#compdef fleetmend
_fleetmend() {
  local -a found=($(fleetmend __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null))
  if (( $#found )); then compadd -a found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _fleetmend fleetmend`,
  fish: `function __fleetmend
  set -l current (commandline -ct)
  fleetmend __complete -- (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c fleetmend -n '__fleetmend | string length -q' -f -a '(__fleetmend)'`,
};

/** These two parse their own flags, so that they load none of the command line. */
const OWN_HELP: Partial<Record<string, () => Promise<{ HELP: string }>>> = {
  forward: () => import('../../forwarder/main'),
  agent: () => import('../../agent/main'),
};

async function candidatesAfter(root: Command, before: string[], word: string): Promise<readonly string[]> {
  const command = before.reduce((parent, each) => parent.commands.find((sub) => sub.name() === each) ?? parent, root);
  const help = command.createHelp();
  const option = command.options.find(({ long, short }) => [long, short].includes(before.at(-1) ?? ''));
  if (option?.required) return option.argChoices ?? [];
  if (!word.startsWith('-'))
    return command.registeredArguments[0]?.argChoices ?? help.visibleCommands(command).map((each) => each.name());
  const own = await OWN_HELP[command.name()]?.();
  return (
    own?.HELP.match(/(?<=^ {2}(?:-\w, )?)--[\w-]+/gm) ?? help.visibleOptions(command).flatMap(({ long }) => long ?? [])
  );
}

export function addCompletionCommands(root: Command): void {
  root
    .command('completion')
    .description('print a script that completes commands and flags')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .addHelpText(
      'after',
      "\nIn your shell's start-up file:\n  source <(fleetmend completion bash)    or zsh\n  fleetmend completion fish | source",
    )
    .action((shell: string) => console.log(SCRIPTS[shell]));

  root.command('__complete [words...]', { hidden: true }).action(async (words: string[]) => {
    const word = words.at(-1) ?? '';
    for (const each of await candidatesAfter(root, words.slice(0, -1), word))
      if (each.startsWith(word)) console.log(each);
  });
}
