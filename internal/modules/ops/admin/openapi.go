package admin

import (
	"reflect"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/edge/edge/internal/ops/api"
)

type object = map[string]any

var schemaOptions = &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[api.Scalar]():    {Types: []string{"string", "number"}},
	reflect.TypeFor[api.Narrowing](): {Types: []string{"string", "number"}},
	reflect.TypeFor[time.Time]():     {Type: "string", Format: "date-time"},
}}

// identifier turns a path into the end of an operation's id, such as "_queues_name_drop".
var identifier = strings.NewReplacer("/", "_", ".", "_", "{", "", "}", "")

// openAPI describes routes, from the types that they really read and write.
func openAPI(routes []route) object {
	paths := map[string]object{}
	schemas := object{}
	content := func(t reflect.Type) object {
		var schema any = object{"type": "object"}
		if t.Name() != "" {
			described, err := jsonschema.ForType(t, schemaOptions)
			if err != nil {
				panic(err) // a type of package api that JSON cannot hold
			}
			schema = object{"$ref": "#/components/schemas/" + t.Name()}
			schemas[t.Name()] = described
		}
		return object{"application/json": object{"schema": schema}}
	}
	for _, r := range routes {
		operation := object{
			"operationId": strings.ToLower(r.method) + identifier.Replace(r.path),
			"summary":     r.summary, "description": "It needs the role " + r.role.String() + ".",
			"parameters": parameters(r),
			"responses": object{
				"200": object{"description": "Success.", "content": content(r.out)},
				"default": object{
					"description": "A refusal. With a 4xx, nothing has changed.",
					"content":     content(reflect.TypeFor[api.Problem]()),
				},
			},
		}
		if r.in != nil {
			operation["requestBody"] = object{"required": true, "content": content(r.in)}
		}
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = operation
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "edge admin API", "version": "1"},
		"servers":  []object{{"url": ".", "description": "api/ under the location of the admin directive"}},
		"security": []object{{"basic": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas": schemas, "securitySchemes": object{"basic": object{"type": "http", "scheme": "basic"}},
		},
	}
}

func parameters(r route) []object {
	all := []object{}
	if strings.Contains(r.path, "{name}") {
		all = append(all, object{"name": "name", "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	if c := r.count; c != nil {
		all = append(all, object{
			"name": c.name, "in": "query",
			"schema": object{"type": "integer", "minimum": 1, "maximum": c.limit, "default": c.defaultValue},
		})
	}
	return all
}
