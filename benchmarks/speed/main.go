// Command speed compares edge with nginx and its Lua module, on one configuration.
//
// The server under test has one core, and wrk, the origin, php-fpm and Redis share another.
// Rounds alternate between the servers, and the table gives medians.
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/edge/edge/benchmarks/internal/process"
)

var (
	//go:embed server.conf
	serverConfig string
	//go:embed origin.conf
	originConfig string
	//go:embed wrk.lua
	wrkScript []byte
	//go:embed openssl.cnf
	clientTLS []byte
	//go:embed lualib/firewall.lua
	firewall string
)

var (
	rounds      = flag.Int("rounds", 15, "rounds for each server and workload")
	seconds     = flag.Int("seconds", 1, "length of a round")
	connections = flag.Int("connections", 64, "connections that wrk keeps busy")
	only        = flag.String("only", "",
		"run only the workloads whose name holds this `text`, or one of several between bars")
	logLevel = flag.String("log-level", "crit",
		"error_log `level`; at error, each refusal and failure writes a line")
	profile = flag.String("profile", "",
		"in place of comparing, write a CPU profile of edge over the workloads to this `file`")
	edge        = process.EdgeFlag()
	peerEdge    = flag.String("peer-edge", "", "compare with this other `binary` of edge, in place of nginx")
	nginx       = flag.String("nginx", "/usr/sbin/nginx", "the nginx `binary`")
	phpFPM      = flag.String("php-fpm", "/usr/sbin/php-fpm8.2", "the php-fpm `binary`")
	modulesDir  = flag.String("modules", "/usr/lib/nginx/modules", "nginx's module `directory`")
	redisClient = flag.String("redis-client", "/usr/share/lua/5.1/nginx/redis.lua",
		"the `file` of lua-resty-redis, for nginx")
)

const serverCore, loadCore = "0", "1"

func main() { process.Main("speed", run) }

type bench struct {
	dir, edge, config string
	nginxFiles        map[string]string // which edge has built in
}

func run(ctx context.Context) error {
	for _, tool := range []string{*nginx, *phpFPM, "wrk", "h2load", "openssl", "taskset", "redis-server"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%w; on Debian: apt-get install nginx libnginx-mod-http-lua wrk nghttp2-client "+
				"openssl redis-server php-fpm", err)
		}
	}
	if runtime.NumCPU() < 2 || *rounds < 1 || *seconds < 1 {
		return errors.New("it needs two cores, and at least one round of one second")
	}
	var buildFlags []string
	if *profile != "" {
		buildFlags = []string{"-tags=profile", "-trimpath", "-pgo=off"}
	}
	dir, remove, err := process.Workspace(ctx, "", edge, buildFlags...)
	if err != nil {
		return err
	}
	defer remove()
	b := &bench{dir: dir, edge: *edge}
	client, err := os.ReadFile(*redisClient)
	if err != nil && *profile == "" {
		return fmt.Errorf("%w; on Debian: apt-get install lua-nginx-redis", err)
	}
	b.nginxFiles = map[string]string{"lualib/resty/redis.lua": string(client)}
	certificate := filepath.Join(dir, "certificate.pem")
	err = errors.Join(os.WriteFile(filepath.Join(dir, "wrk.lua"), wrkScript, 0o644),
		os.WriteFile(filepath.Join(dir, "openssl.cnf"), clientTLS, 0o644),
		exec.CommandContext(ctx, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
			"ec_paramgen_curve:P-256", "-nodes",
			"-subj", "/CN=localhost", "-keyout", certificate, "-out", certificate).Run())
	if err != nil {
		return err
	}

	origin, err := start(ctx, *nginx, dir, strings.ReplaceAll(originConfig, "@PRODUCT@", product), loadCore, nil)
	if err != nil {
		return err
	}
	defer origin.Stop()
	redis, err := startRedis(ctx, dir)
	if err != nil {
		return err
	}
	defer redis.Stop()
	php, err := startPHP(ctx, dir)
	if err != nil {
		return err
	}
	defer php.Stop()
	// Below the ephemeral range, so that no connection can be given this port and reach itself.
	const closedPort = "1"
	b.config = strings.NewReplacer(
		"@MODULES@", *modulesDir, "@LOG_LEVEL@", *logLevel, "@ORIGIN@", strconv.Itoa(origin.Port),
		"@CLOSED@", closedPort, "@PHP@", strconv.Itoa(php.Port), "@DIR@", dir,
		"@REDIS@", strconv.Itoa(redis.Port), "@CERTIFICATE@", certificate,
	).Replace(serverConfig)

	if *profile != "" {
		return b.record(ctx, *profile)
	}
	return b.report(ctx)
}

func (b *bench) report(ctx context.Context) error {
	fmt.Println("| Workload | CPU ratio, nginx ÷ edge | CPU µs a request | Requests a second | p99 ms | Memory MB |")
	fmt.Println("| --- | --- | --- | --- | --- | --- |")
	ratios, err := b.compareAll(ctx, chosen(headline))
	if err != nil {
		return err
	}
	if _, err := b.compareAll(ctx, chosen(others)); err != nil {
		return err
	}
	fmt.Println("\nPairs are nginx / edge. The ratio is the median of the rounds, with its quartiles.")
	if len(ratios) > 1 {
		fmt.Printf("Of the first %d ratios, the geometric mean is %.2f, and the worst is %.2f.\n",
			len(ratios), geometricMean(ratios), slices.Min(ratios))
	}
	return nil
}

func (b *bench) compareAll(ctx context.Context, workloads []workload) (ratios []float64, err error) {
	for _, w := range workloads {
		ratio, err := b.compare(ctx, w)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
		ratios = append(ratios, ratio)
	}
	return ratios, nil
}

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(values)))
}
