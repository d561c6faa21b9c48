{{- /* What the schema cannot say clearly. No message shows the URL. */ -}}
{{- with .Values.store }}
{{- if eq (empty .url) (empty .urlFrom.secret) }}
{{- fail "give either store.url or store.urlFrom.secret" }}
{{- end }}
{{- if and .url (not (regexMatch "^postgres(ql)?://" .url)) }}
{{- fail "store.url must start with postgresql://, as pods cannot share a file" }}
{{- end }}
{{- if regexMatch "^[a-z]+://[^/@]*:[^@]*@|password=" .url }}
{{- fail "store.url has a password, which every pod would show; use store.password.secret" }}
{{- end }}
{{- end }}
{{- if not .Values.adminToken.secret }}
{{- fail "adminToken.secret must name a Secret with the first token" }}
{{- end }}
