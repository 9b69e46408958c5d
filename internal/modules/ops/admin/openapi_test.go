package admin_test

import (
	"encoding/json"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/edge/edge/internal/testkit/edgetest"
)

type content struct {
	Content map[string]struct {
		Schema struct {
			Ref string `json:"$ref"`
		}
	}
}

type description struct {
	Paths map[string]map[string]struct {
		OperationID string
		RequestBody content
		Responses   map[string]content
	}
	Components struct{ Schemas map[string]*jsonschema.Schema }
}

func (d description) check(w *fixture, at string, c content, text string) {
	w.Helper()
	ref := c.Content["application/json"].Schema.Ref
	if ref == "" {
		return
	}
	schema, err := d.Components.Schemas[path.Base(ref)].Resolve(nil)
	w.Must(err)
	var value any
	w.Must(json.Unmarshal([]byte(text), &value))
	if err := schema.Validate(value); err != nil {
		w.Errorf("%s: %v", at, err)
	}
}

// Every operation is called, and what goes in and comes out is held against the description.
func TestOpenAPIIsTrue(t *testing.T) {
	bodies := map[string]string{
		"put /switches/{name}":          `{"state": "on", "for": "1h", "reason": "why"}`,
		"patch /switches":               `{"promo_a": {"state": "off"}}`,
		"put /limits/{name}":            `{"key": "10.0.0.1", "rate": "5r/s", "capacity": 9, "reset": true}`,
		"put /upstreams/{name}/breaker": `{"state": "closed"}`,
		"post /cache/purge":             `{"prefix": "/"}`,
		"post /cache/warm":              `{"urls": ["/item"], "rate": 5}`,
		"put /queues/{name}":            `{"state": "paused"}`,
		"post /queues/{name}/retry":     `{"all": true}`,
		"post /queues/{name}/drop":      `{"key": "a", "waiting": true}`,
		"put /rooms/{name}":             `{"state": "paused", "active": 5}`,
	}
	names := map[string]string{
		"switches": "reviews", "limits": "shoppers", "upstreams": "shop", "queues": "orders", "rooms": "sale",
	}
	edgetest.Run(t, func(w *fixture) {
		withQueueAndRoom(w)
		startShop(w)
		for range 5 {
			w.Get("/limited")
		}
		d := edgetest.Decode[description](w.API("guest", "GET openapi.json", ""))
		ids := map[string]bool{"": true}
		for round := range 2 { // the second sees what the first has set
			time.Sleep(2 * time.Second)
			for route, operations := range d.Paths {
				for method, operation := range operations {
					at := method + " " + route
					target := strings.Replace(route[1:], "{name}", names[strings.Split(route, "/")[1]], 1)
					d.check(w, at, operation.RequestBody, bodies[at])
					d.check(w, at, operation.Responses["200"],
						w.API("root", strings.ToUpper(method)+" "+target, bodies[at]).Want(200).Body)
					if round == 0 && ids[operation.OperationID] {
						t.Errorf("%s has no operationId of its own", at)
					}
					ids[operation.OperationID] = true
				}
			}
		}
		if len(ids) < 20 {
			t.Errorf("only %d operations are described", len(ids))
		}
	})
}
