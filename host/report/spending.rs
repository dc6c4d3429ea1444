//! Formats token counts and costs.

use crate::app::{Estimate, EstimateLine};
use crate::evidence::{Spending, Spent, count_of, printable};

impl Estimate {
    pub fn text(&self) -> String {
        let system =
            self.system.as_ref().map(|name| format!("{} on ", printable(name))).unwrap_or_default();
        let mut text =
            format!("Estimate for {system}{}. Nothing was called.\n", count_of(self.cases, "case"));
        for line @ EstimateLine { criterion, calls, reused_model_calls, paid_model_calls, usage } in
            &self.callees
        {
            let who = criterion
                .as_ref()
                .map_or("system".into(), |name| format!("judge {}", printable(name)));
            let cost = match usage {
                _ if !line.is_paid() => "all is cached".into(),
                Some(usage) => format!("about {}", in_words(usage)),
                None => "no run has reported its usage yet".into(),
            };
            text += &format!("  {who}: {}; {cost}\n", count_of(*calls, "call"));
            if let Some(paid) =
                paid_model_calls.filter(|paid| paid != calls || *reused_model_calls > 0)
            {
                text += &format!(
                    "    model calls: {reused_model_calls} reused from the cache, about {paid} paid for\n"
                );
            }
        }
        if let Some(total) = self.total.filter(Spending::is_known) {
            text += &format!(
                "  in all: about {}, if calls cost what the latest did\n",
                in_words(&total)
            );
        }
        text
    }
}

/// Returns a line on what a run paid for and what it reused, or `None` if it did neither.
pub fn spent_line(spent: &Spent) -> Option<String> {
    let calls = (spent.model_calls > 0).then(|| count_of(spent.model_calls, "call"));
    let usage = spent.spending.is_known().then(|| in_words(&spent.spending));
    let parts: Vec<String> = calls.into_iter().chain(usage).collect();
    let paid = (!parts.is_empty()).then(|| format!("Spent: {}", parts.join(", ")));
    if spent.reused_calls == 0 {
        return paid;
    }
    let (paid, reused) =
        (paid.unwrap_or("Nothing was spent".into()), count_of(spent.reused_calls, "model call"));
    Some(format!("{paid}; {reused} reused from the cache"))
}

pub fn in_words(spending: &Spending) -> String {
    let Spending { input_tokens, output_tokens, cost_usd, unpriced_tokens } = *spending;
    let parts = [
        input_tokens.map(|tokens| format!("{tokens} tokens in")),
        output_tokens.map(|tokens| format!("{tokens} tokens out")),
        cost_usd.map(|cost| match unpriced_tokens {
            0 => dollars(cost),
            _ => format!("{} and {unpriced_tokens} tokens with no price", dollars(cost)),
        }),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// Formats a cost. Small amounts get four decimals, since a case often costs less than a cent.
pub fn dollars(amount: f64) -> String {
    match amount {
        _ if amount == 0.0 || amount >= 0.1 => format!("${amount:.2}"),
        _ if amount < 0.000_05 => "<$0.0001".into(),
        _ => format!("${amount:.4}"),
    }
}
