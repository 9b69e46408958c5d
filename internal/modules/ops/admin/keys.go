package admin

import (
	"context"
	"net/http"

	"github.com/edge/edge/internal/limits/keys"
	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/stats"
)

// parseKey reads the key that an operator gave.
func parseKey(z *stats.Zone, text string) (registry.Key, error) {
	if len(text) > maxKeyLength {
		return registry.Key{}, refuse(http.StatusBadRequest, "the key is longer than %d bytes", maxKeyLength)
	}
	key, err := z.ParseKey(text)
	if err != nil {
		return key, refuse(http.StatusBadRequest, "a key of zone %q is %v", z.Name, err)
	}
	return key, nil
}

// storedKey reads the key of an override or an audit entry. It takes a nil z for a zone that is gone,
// of whose keys nothing is known.
func storedKey(z *stats.Zone, text string) registry.Key {
	if z == nil {
		return registry.Key{Name: digest(text)}
	}
	key, _ := z.ParseKey(text) // one that a reload has made impossible is named by its digest
	return key
}

func digest(key string) string {
	if _, is := keys.ParseDigest(key); is || key == "" {
		return key
	}
	return keys.DigestOf([]byte(key)).String()
}

// showQueueKey returns a digest in place of a key that may be a shopper's credential, or that looks like a digest.
func showQueueKey(q *stats.Queue, key string) string {
	if _, is := keys.ParseDigest(key); is || key != "" && q.HidesKey(key) {
		return keys.DigestOf([]byte(key)).String()
	}
	return key
}

// findQueueKey returns the key that an operator means. A digest that no request has stays as it is.
func findQueueKey(ctx context.Context, q *stats.Queue, text string, waiting bool) (string, error) {
	wanted, is := keys.ParseDigest(text)
	if !is {
		return text, nil
	}
	key, err := q.FindKey(ctx, waiting, func(key string) bool { return keys.DigestOf([]byte(key)) == wanted })
	if key == "" {
		return text, err
	}
	return key, nil
}
