package admin

import (
	"context"
	"net/http"

	"github.com/edge/edge/internal/modapi/registry"
	"github.com/edge/edge/internal/ops/api"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/ops/users"
)

const (
	cacheKind, everyCache = "cache", "*"
	purgeKey, purgePrefix = "purge", "purge prefix"
)

type cacheSet map[string]registry.Cache

func cacheSection(n *node) []route {
	caches := cacheSet(registry.Caches.All(n.config))
	warmer := newWarmer(n.config)
	n.overrides.OnRemoteAction(cacheKind, func(ctx context.Context, e overrides.AuditEntry) (err error) {
		if e.Change == purgeKey || e.Change == purgePrefix {
			_, err = caches.remove(ctx, e.Subject, e.Change)
		}
		return err
	})
	return []route{
		getRoute("/caches", "Lists the caches, and says how far warming has got.", func(*call) api.Caches {
			list := api.Caches{Caches: []api.Cache{}, Warming: warmer.progress()}
			for _, name := range names(caches) {
				list.Caches = append(list.Caches, api.Cache{Name: name, CacheStatus: caches[name].Status()})
			}
			return list
		}),
		writeRoute(http.MethodPost, "/cache/purge", users.Admin, "Removes entries by key or prefix, on every node.",
			caches.purge),
		writeRoute(http.MethodPost, "/cache/warm", users.Admin,
			"Has this node request pages from itself, in the background. It replaces a warming in progress.",
			warmer.start),
	}
}

func (s cacheSet) purge(c *call, in api.Purge) (purged api.Purged, err error) {
	subject := overrides.Subject{Kind: cacheKind, Name: everyCache, Key: string(in.Key)}
	action := purgeKey
	if in.Prefix != nil {
		subject.Key = *in.Prefix
		action = purgePrefix
	}
	if in.Cache != "" {
		subject.Name = string(in.Cache)
	}
	switch {
	case (in.Key == "") == (in.Prefix == nil):
		return purged, refuse(http.StatusBadRequest, `expected either "key" or "prefix"`)
	case len(subject.Key) > 4*maxKeyLength:
		return purged, refuse(http.StatusBadRequest, "the key is longer than %d bytes", 4*maxKeyLength)
	case in.Cache != "" && s[subject.Name] == nil:
		return purged, unknown("cache", subject.Name)
	case len(s) == 0:
		return purged, refuse(http.StatusNotFound, "there is no cache")
	}
	if err := checkReason(in.Reason); err != nil {
		return purged, err
	}
	// Once begun it is finished, even if the client gives up waiting.
	purged.Removed, err = s.remove(context.WithoutCancel(c.request.Context()), subject, action)
	purged.Caveats = c.record(subject, action, in.Reason)
	if err != nil {
		return purged, refuse(http.StatusServiceUnavailable, "the purge is incomplete: %v", err)
	}
	return purged, nil
}

func (s cacheSet) remove(ctx context.Context, subject overrides.Subject, action string) (removed int, failure error) {
	for name, cache := range s {
		if subject.Name == everyCache || subject.Name == name {
			n, err := cache.Purge(ctx, subject.Key, action == purgePrefix)
			removed += n
			if err != nil {
				failure = err
			}
		}
	}
	return removed, failure
}
