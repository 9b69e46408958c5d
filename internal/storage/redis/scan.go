package redis

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"
)

const (
	scanPage    = 500
	scanTimeout = 5 * time.Second // for one page, at least
)

// Scan hands each the keys that match a pattern, a page at a time. It asks every master, and no other server.
func (s *Store) Scan(ctx context.Context, pattern string, each func(keys []string) error) error {
	var masters []string
	err := s.DoWithin(max(s.Timeout, scanTimeout), func(ctx context.Context, c rueidis.Client) (err error) {
		masters, err = s.shards(ctx, c)
		return err
	})
	if err != nil {
		return err
	}
	if masters == nil {
		return s.scanServer(ctx, nil, pattern, each)
	}
	for _, address := range masters {
		if err := s.scanShard(ctx, address, pattern, each); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) scanShard(ctx context.Context, address, pattern string, each func([]string) error) error {
	// Its connection must outlast ctx, or a caller that leaves would pass for an outage.
	shard, err := s.connectTo(context.WithoutCancel(ctx), address)
	defer shard.close()
	if s.count(err) != nil {
		s.reportCall(err)
		return err
	}
	return s.scanServer(ctx, shard.Client, pattern, each)
}

// scanServer takes nil for the store's only master.
func (s *Store) scanServer(ctx context.Context, server rueidis.Client, pattern string, each func([]string) error) error {
	var page rueidis.ScanEntry
	for more := true; more; more = page.Cursor != 0 {
		err := s.DoWithin(max(s.Timeout, scanTimeout), func(ctx context.Context, c rueidis.Client) (err error) {
			c = cmp.Or(server, c)
			page, err = c.Do(ctx, c.B().Scan().Cursor(page.Cursor).Match(pattern).Count(scanPage).Build()).AsScanEntry()
			return err
		})
		if err == nil {
			err = errors.Join(each(page.Elements), ctx.Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// shards returns the addresses of a Cluster's masters; nil for any other store.
func (c *conn) shards(ctx context.Context, client rueidis.Client) (masters []string, err error) {
	if client.Mode() != rueidis.ClientModeCluster {
		return nil, nil
	}
	ranges, err := client.Do(ctx, client.B().ClusterSlots().Build().SetSlot(c.probeKey(0))).ToArray()
	seed, _, _ := net.SplitHostPort(c.options.InitAddress[0])
	for _, slots := range ranges {
		fields, _ := slots.ToArray() // the first slot, the last, the master, its replicas
		if len(fields) < 3 {
			continue
		}
		master, _ := fields[2].ToArray()
		if len(master) < 2 {
			continue
		}
		host, _ := master[0].ToString() // empty if it is to be reached as the others are
		port, _ := master[1].AsInt64()
		masters = append(masters, net.JoinHostPort(cmp.Or(host, seed), strconv.FormatInt(port, 10)))
	}
	if err == nil && masters == nil {
		err = rueidis.ErrNoSlot
	}
	slices.Sort(masters)
	return slices.Compact(masters), err
}
