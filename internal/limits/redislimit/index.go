package redislimit

import (
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/edge/edge/internal/limits/durable"
	"github.com/edge/edge/internal/storage/redis"
)

// What total.lua finds of a key.
const (
	sound    = "ok"
	held     = "held"      // for a moment: during a reset, or until every node has met a Redis that has restarted
	doubted  = "doubted"   // a node knows of a sale that the index lacks
	zoneLost = "zone lost" // and an operator has since reset some other key
	keyLost  = "key lost"
)

// What it did to the key.
const (
	unchanged = iota
	lowered
	raised
)

// transaction is one call of total.lua, as far as it has got.
type transaction struct {
	known Knowledge // before it began
	state string
	// epoch and latest are the index's, and stamp and ends the key's.
	epoch, latest, stamp, ends int64
	changed                    int64
	answer                     rueidis.RedisMessage // of members.lua, or the host of the node that doubts
}

func (t *totals) indexKeys() []string {
	index := t.prefix + "index:" + tagOf(durable.DigestOf([]byte(t.Zone)))
	return []string{index, index + ":ends", index + ":nodes"}
}

// step runs some of total.lua. key is "" for a step that concerns the whole zone.
func (t *totals) step(x *transaction, limit time.Duration, steps, key string, args ...any) error {
	keys := t.indexKeys()
	switch steps {
	case "all":
		keys = append(t.keysOf(key), keys...)
	case "change":
		keys = t.keysOf(key)
	}
	if steps != "all" && steps != "change" {
		args = args[:min(len(args), 1)]
	}
	head := []any{
		steps, x.known.Node, strings.TrimPrefix(key, t.prefix), t.Window, x.known.Epoch, x.known.Latest, x.known.own,
		x.state, x.epoch, x.latest, x.stamp, x.ends, x.changed, t.Witness.host,
	}
	message, err := t.exec(t.totalScript, limit, keys, slices.Concat(head, args))
	if err != nil {
		return err
	}
	parts, _ := message.ToArray()
	if len(parts) != 7 {
		return errMalformed
	}
	x.state, _ = parts[0].ToString()
	for i, number := range []*int64{&x.epoch, &x.latest, &x.stamp, &x.ends, &x.changed} {
		*number, _ = parts[1+i].AsInt64()
	}
	if steps != "record" {
		x.answer = parts[6]
	}
	return nil
}

// transact changes a key unless the store has lost its count. It returns once a sale will survive a planned failover.
func (t *totals) transact(limit time.Duration, key string, args ...any) (x transaction, err error) {
	x.known = t.Witness.Knowledge()
	write := t.Store.BeginWrite()
	inCluster := t.Store.IsCluster()
	if inCluster {
		err = t.transactInSteps(&x, limit, key, args)
	} else {
		err = t.step(&x, limit, "all", key, args...)
	}
	if err == nil && x.changed != raised && x.known.Latest == 0 && x.latest != 0 {
		_ = t.learn(&x, write) // a node that has only refused must know of the sales too; else the next Watch tells it
	}
	if err != nil || x.state != sound || x.changed != raised && args[0] != "reset" {
		return x, err
	}
	if inCluster {
		if err := write.Confirm(key); err != nil {
			return x, err
		}
	}
	return x, t.learn(&x, write)
}

func (t *totals) transactInSteps(x *transaction, limit time.Duration, key string, args []any) error {
	err := t.step(x, limit, "check", key, args...)
	if err == nil && x.state == sound {
		err = t.step(x, limit, "change", key, args...)
	}
	if err == nil && x.changed != unchanged {
		err = t.step(x, limit, "record", key, args...)
	}
	return err
}

// learn has the node remember the index. What a failover may yet undo would later be taken for a loss.
func (t *totals) learn(x *transaction, write redis.Write) error {
	if err := write.Confirm(t.indexKeys()[0]); err != nil {
		return err
	}
	t.Witness.learn(x)
	return nil
}

// report tells the index what this node knows, and learns what the others have sold.
func (t *totals) report(steps string) (x transaction, err error) {
	x.known = t.Witness.Knowledge()
	write := t.Store.BeginWrite()
	err = t.step(&x, max(t.Store.Timeout, time.Second), steps, "")
	if err == nil {
		t.zoneState.Store(x.state)
	}
	if err != nil || x.epoch == x.known.Epoch && x.latest == x.known.Latest {
		return x, err
	}
	return x, t.learn(&x, write)
}

// Watch compares a total's index with what this node knows, so that a loss is found even if the next order goes to
// a node that knows nothing. It is to be called every [WatchInterval]. The error is that of a loss.
func (l *Limiter) Watch() (checked bool, loss error) {
	t := l.algorithm.(*totals)
	x, err := t.report("check")
	l.Witness.Save()
	if err == nil && (x.state == zoneLost || x.state == doubted) {
		loss = t.lossError(&x)
	}
	return err == nil, loss
}

// WatchInterval is well within the time for which total.lua waits for the nodes.
const WatchInterval = 500 * time.Millisecond
