package script

import (
	"context"
	"net/http"

	"github.com/edge/edge/internal/modapi"
	"github.com/edge/edge/internal/script/luavm"
	"github.com/edge/edge/plugin"
)

// pendingHandshake waits for a script until ctx ends.
type pendingHandshake struct {
	*modapi.Handshake
	ctx context.Context
}

// SelectCertificate runs ssl_certificate_by_lua, and reports whether the handshake goes on.
func (e *Engine) SelectCertificate(
	ctx context.Context, program *luavm.Program, settings *Settings, handshake *modapi.Handshake,
) bool {
	w, _ := e.lockAny(claim{}) // only a request gives up
	s := &script{worker: w, settings: settings, phase: SSLCertificate, handshake: &pendingHandshake{handshake, ctx}}
	s.run(ctx, nil, w.function(program))
	if s.failure != "" {
		s.Logf(plugin.Error, "lua entry thread aborted: %s, context: ssl_certificate_by_lua*, client: %s",
			s.failure, handshake.Client.Addr())
	}
	return s.outcome.Status < http.StatusMultipleChoices && ctx.Err() == nil
}

func (s *script) Handshake() *modapi.Handshake {
	if s.handshake == nil {
		return nil
	}
	return s.handshake.Handshake
}

// stopIfHandshakeExpired follows a wait. No later one would last, so a script that tries again would spin.
func (s *script) stopIfHandshakeExpired() {
	if s.handshake != nil && s.handshake.ctx.Err() != nil {
		s.fail("the handshake has timed out")
	}
}
