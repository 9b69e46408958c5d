// Package lua declares OpenResty's directives, and adds their scripts to the phases. Package script runs them.
//
// A hook is one phase's directive in its three forms (_block, _file and a string), and a source is the script of one
// use. Only a configuration that has a script makes a [script.Engine].
package lua

import (
	"net/http"
	"slices"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script"
	"github.com/edge/edge/internal/script/cosocket"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/internal/upstream"
	"github.com/edge/edge/plugin"
)

// Module is the *_by_lua and lua_* directives.
var Module = plugin.Module{Name: "lua", Directives: declarations(), Setup: setup, Build: build}

const anyBlock = plugin.AnyLevel | plugin.LocationIf

var (
	initHook = newHook(script.Init, plugin.HTTP, plugin.Nearest,
		"at start and at each reload, which fails if it does")
	initWorker = newHook(script.InitWorker, plugin.HTTP, plugin.Nearest, "in each worker, before it takes requests")
	exitWorker = newHook(script.ExitWorker, plugin.HTTP, plugin.Nearest,
		"in each worker, after its last request and timer")
	rewrite = newHook(script.Rewrite, anyBlock, plugin.Nearest, "after the rewrite directives")
	access  = newHook(script.Access, anyBlock, plugin.Nearest, "after the limits, to decide on access")
	content = newHook(script.Content, plugin.Location|plugin.LocationIf, plugin.NotInherited,
		"to answer the request")
	balancer     = newHook(script.Balancer, plugin.Upstream, plugin.Nearest, "before each try, to choose the server")
	headerFilter = newHook(script.HeaderFilter, anyBlock, plugin.Nearest, "on the response's header")
	bodyFilter   = newHook(script.BodyFilter, anyBlock, plugin.Nearest, "on each piece of the response's body")
	logHook      = newHook(script.Log, anyBlock, plugin.Nearest, "after the response, before the access log")
)

func declarations() []plugin.Declaration {
	all := slices.Concat(settings, cosocket.Directives)
	for _, h := range []*hook{
		initHook, initWorker, exitWorker, sslCertificate, rewrite, access, content, balancer, headerFilter, bodyFilter,
		logHook,
	} {
		all = append(all, h.declarations()...)
	}
	for _, form := range setForms {
		all = append(all, form)
	}
	return all
}

func setup(c plugin.Config) error {
	c.AfterParse(func() error {
		for _, code := range *sources.Get(c) {
			c.AfterParse(code.bind)
		}
		c.AfterParse(func() error {
			checkRequires(c)
			return nil
		})
		return nil
	})
	for _, form := range setForms {
		if err := modapi.RewriteSteps.Define(c, form.Name, form); err != nil {
			return err
		}
	}
	return nil
}

var engines = modapi.NewPerConfig[script.Engine]()

// engineOf makes the engine, which only a configuration that has a script needs. It must be called after parsing.
func engineOf(c plugin.Config) *script.Engine {
	return engines.GetOr(c, func() *script.Engine {
		engine := script.NewEngine(c, optionsOf(c))
		runInitScripts(c, engine)
		for _, group := range upstream.Groups.All(c) {
			if code := balancer.find(group.Block); code != nil {
				group.SetPeerSelector(code.peerSelector(settingsOf(c.HTTP())))
			}
		}
		return engine
	})
}

// runInitScripts has init_by_lua run while c is prepared, and init_worker_by_lua once it is committed.
func runInitScripts(c plugin.Config, engine *script.Engine) {
	var workerProgram, exitProgram *luavm.Program
	c.OnStart(func() error {
		program, err := initHook.find(c.HTTP()).atStart()
		if err != nil {
			return err
		}
		workerProgram, err = initWorker.find(c.HTTP()).atStart()
		if err != nil {
			return err
		}
		exitProgram, err = exitWorker.find(c.HTTP()).atStart()
		if err != nil || program == nil {
			return err
		}
		return engine.RunInit(program)
	})
	modapi.ConfigOf(c).OnCommit(func() { engine.Start(workerProgram, exitProgram) })
}

func (s *source) peerSelector(settings *script.Settings) upstream.PeerSelector {
	return func(r plugin.Request, selection *upstream.Selection) plugin.Outcome {
		if program, _ := s.load(r, settings); program != nil {
			return s.engine.SelectPeer(program, settings, r, selection)
		}
		return plugin.Status(http.StatusInternalServerError)
	}
}

func build(b plugin.Block, chain plugin.Chain) error {
	setCertificateSelector(b)
	for _, h := range []*hook{rewrite, access, content, headerFilter, bodyFilter, logHook} {
		code := h.find(b)
		if code == nil {
			continue
		}
		handler := code.handler(h.phase, settingsOf(b))
		switch h {
		case rewrite:
			chain.Use(plugin.Adjust, handler)
		case access:
			chain.Use(plugin.Access, handler)
		case content:
			chain.Serve(code.at, handler)
		case logHook:
			chain.Use(plugin.Log, handler)
		default:
			chain.Use(plugin.Filter, handler)
		}
	}
	return nil
}

func (s *source) handler(phase script.Phase, settings *script.Settings) plugin.Handler {
	return func(r plugin.Request) plugin.Outcome {
		program, o := s.load(r, settings)
		switch {
		case program == nil:
		case phase == script.HeaderFilter:
			return s.engine.FilterHeader(program, settings, r)
		case phase == script.BodyFilter:
			s.engine.FilterBody(program, settings, r)
		case phase == script.Log:
			s.engine.Log(program, settings, r)
		default:
			return s.engine.Run(program, phase, settings, r)
		}
		return o
	}
}
