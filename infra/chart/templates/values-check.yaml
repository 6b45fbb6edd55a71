{{- /*
Stops Helm if a value that the templates need is missing. With --reuse-values, Helm ignores this chart's defaults.
Helm renders templates in reverse order of their names, so this one fails before another can trip over the gap.
*/}}
{{- range $path := list
  "admissionPolicy.enabled" "repairer.enabled" "repairer.repairs.imagePull.enabled"
  "agent.enabled" "agent.mode" "agent.enrolment" "agent.replicas" "agent.resources"
  "forwarder.audit.webhook" "global" "proxy" "serviceMonitor.interval"
}}
{{- $value := $.Values }}
{{- range splitList "." $path }}{{ $value = index ($value | default dict) . }}{{ end }}
{{- if kindIs "invalid" $value }}
{{- fail (printf "The value %s is missing. If this is an upgrade with --reuse-values, use --reset-then-reuse-values, which adds the new chart's defaults. Otherwise, do not leave the value blank or null." $path) }}
{{- end }}
{{- end }}
