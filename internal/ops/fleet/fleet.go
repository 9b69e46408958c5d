package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/base/throttle"
	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/ops/overrides"
	"github.com/edge/edge/internal/storage/redis"
	"github.com/edge/edge/plugin"
)

const (
	period      = 200 * time.Millisecond
	callTimeout = time.Second // for one call
	batch       = 1000        // entries of the trail, in one call

	// versionField, among the overrides, changes whenever they do. No override's id looks like it.
	versionField = "version"
)

// Fleet is one configuration's tie to the other nodes.
type Fleet struct {
	Store     *redis.Store
	stores    map[string]*redis.Store
	overrides *overrides.Registry
	membership
	errorLog throttle.Change

	syncing      chan struct{} // held during a Sync, and guards what follows
	version      string        // of the overrides when they were last merged; empty to merge them anyway
	cursor       string        // the last entry read of the trail; empty to read it all
	localVersion int           // the registry's count when the overrides were last merged
}

// Join has a configuration follow the fleet, from its start. describe says how this node is doing. Call it in Build.
func Join(c plugin.Config, store *redis.Store, describe func() Node) *Fleet {
	f := &Fleet{
		Store: store, stores: redis.Stores.All(c), overrides: overrides.Of(c),
		membership: membership{describe: describe}, syncing: make(chan struct{}, 1),
	}
	step := func(ctx context.Context, now time.Time) {
		err := f.Sync(ctx)
		if err == nil && now.Sub(f.lastHeartbeat).Abs() > heartbeat-period/2 {
			err = f.sendHeartbeat(now)
		}
		f.report(c, err)
	}
	modapi.ConfigOf(c).OnCommit(func() {
		var nodes int
		f.id, nodes = f.overrides.Join(0)
		f.setNodes(nodes)
		// A new node must not serve, even briefly, what the fleet has switched off.
		step(context.Background(), c.Clock().Now())
	})
	modapi.Repeat(c, period, step)
	return f
}

// report logs what the store itself does not.
func (f *Fleet) report(c plugin.Config, err error) {
	answer, answered := errors.AsType[*rueidis.RedisError](err)
	if !answered {
		f.errorLog.Clear()
	} else if f.errorLog.Allow(answer.Error()) {
		c.Logf(plugin.Error, "the fleet cannot use store %q: %v", f.Store.Name, err)
	}
}

// key is in one slot of a Cluster with all the others.
func (f *Fleet) key(name string) string { return f.Store.Prefix + "{fleet}:" + name }

// Sync returns once the fleet has this node's overrides. If it fails, they follow when Redis is back.
func (f *Fleet) Sync(ctx context.Context) (err error) {
	select {
	case f.syncing <- struct{}{}:
		defer func() { <-f.syncing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		if err != nil {
			f.version = ""
			f.cursor = ""
		}
	}()
	version, entries, err := f.poll()
	if err != nil {
		return err
	}
	if version == "" {
		f.cursor = "" // Redis has lost its data
	}
	if localVersion := f.overrides.Version(); version == "" || version != f.version || localVersion != f.localVersion {
		f.localVersion = localVersion
		if err := f.mergeOverrides(); err != nil {
			return err
		}
	}
	return f.mergeAudit(entries)
}

// poll is all that a node asks while nothing changes.
func (f *Fleet) poll() (version string, entries []rueidis.XRangeEntry, err error) {
	start := "-"
	if f.cursor != "" {
		start = "(" + f.cursor
	}
	err = f.Store.DoWithin(callTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
		replies := c.DoMulti(ctx,
			c.B().Hget().Key(f.key("orders")).Field(versionField).Build(),
			c.B().Xrange().Key(f.key("trail")).Start(start).End("+").Count(batch).Build())
		version, err = replies[0].ToString()
		if err == nil || rueidis.IsRedisNil(err) {
			entries, err = replies[1].AsXRange()
		}
		return err
	})
	return version, entries, err
}

// mergeOverrides may overwrite a later override that came in meanwhile. No node takes
// the earlier one, and the node that has the later one sees the new version and writes it again.
func (f *Fleet) mergeOverrides() error {
	var theirs map[string]string
	err := f.Store.DoWithin(callTimeout, func(ctx context.Context, c rueidis.Client) (err error) {
		theirs, err = c.Do(ctx, c.B().Hgetall().Key(f.key("orders")).Build()).AsStrMap()
		return err
	})
	if err != nil {
		return err
	}
	f.version = theirs[versionField]
	delete(theirs, versionField)
	missing, forgotten := f.overrides.Merge(theirs)
	return f.write(func(b rueidis.Builder) (commands rueidis.Commands) {
		if forgotten != nil {
			commands = append(commands, b.Hdel().Key(f.key("orders")).Field(forgotten...).Build())
		}
		if len(missing) > 0 || f.version == "" {
			missing[versionField] = rand.Text()
			commands = append(commands,
				b.Hset().Key(f.key("orders")).FieldValue().FieldValueIter(maps.All(missing)).Build())
		}
		return commands
	})
}

// mergeAudit sends an entry until it has been read back, and so at least once. Registries drop repeats.
func (f *Fleet) mergeAudit(entries []rueidis.XRangeEntry) error {
	var texts []string
	for _, entry := range entries {
		texts = append(texts, entry.FieldValues["entry"])
		f.cursor = entry.ID
	}
	f.overrides.MergeAudit(texts)
	if len(entries) == batch {
		return nil // what seems unshared may be further on
	}
	unshared := f.overrides.Unshared(batch)
	if unshared == nil {
		return nil
	}
	return f.write(func(b rueidis.Builder) (commands rueidis.Commands) {
		for _, text := range unshared {
			commands = append(commands, b.Xadd().Key(f.key("trail")).Maxlen().Almost().Threshold("10000").Id("*").
				FieldValue().FieldValue("entry", text).Build())
		}
		return commands
	})
}

func (f *Fleet) write(build func(rueidis.Builder) rueidis.Commands) error {
	return f.Store.DoWithin(callTimeout, func(ctx context.Context, c rueidis.Client) error {
		for _, reply := range c.DoMulti(ctx, build(c.B())...) {
			if err := reply.Error(); err != nil {
				return err
			}
		}
		return nil
	})
}
